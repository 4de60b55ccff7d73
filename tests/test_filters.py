"""A filter keeps the same calls whether it is given to the recording or to a reader."""

import shlex

import pytest

from harness import build_text, ptracer, strict_json

SOURCE = r"""
#include "target.h"
enum method { GET, PUT };
struct request { enum method method; const char *path; };
TRACED int scan(int n) { return n; }
TRACED int parse(const char *path) { return scan(1) + (int)strlen(path); }
TRACED int save(double size) { return scan(2) - (int)size; }
TRACED int handle(struct request *req, enum method method)
{
    return parse(req->path) && method == PUT ? save(7.5) : 0;
}
int main(void)
{
    handle(&(struct request){GET, "/a"}, GET);
    handle(&(struct request){PUT, "/long"}, PUT);
    return scan(0);
}
"""
SELECTION = ["-P", "handle;parse;save;scan", "-a"]
GET, PUT = "handle .parse ..scan", "handle .parse ..scan .save ..scan"


def outline(*options):
    trace = map(strict_json, ptracer("export", "--format=json", *options).out.splitlines())
    return " ".join("." * event["depth"] + event["fn"] for event in trace if event["ev"] == "enter")


@pytest.mark.parametrize("options, expected", [
    ("-F handle -N parse", "handle handle .save ..scan"),
    ("-F parse -F save -D 1", "parse parse save"),
    ("-C save -D 1", "handle"),
    ("-H handle -D 1", "parse parse save scan"),
    ("-t 1h -T save@time=0", "handle .save ..scan"),
    ("-T 'scan@if:n & 2' -C scan", "handle .save ..scan"),
    ("-T 'handle@if:retval < 0,filter'", PUT),
    ("-T 'handle@if:retval,notrace'", f"{GET} scan"),
    ("-T 'handle@if:!(method == \"PUT\") && dur < 1h,filter'", GET),
    ("-T 'parse@if:path == \"/long\" && retval == 6,filter'", "parse .scan"),
    ("-T 'save@if:size > 7.25,caller'", "handle .save"),
    ("-T 'handle@if:(method),depth=1'", f"{GET} handle scan"),
])
def test_recording_and_reading_agree(options, expected, engine):
    program = build_text("requests.c", SOURCE)
    ptracer("run", "-q", engine, "-o", "whole", *SELECTION, program)
    ptracer("run", "-q", engine, "-o", "part", *SELECTION, *shlex.split(options), program)
    assert (outline("part"), outline(*shlex.split(options), "whole")) == (expected, expected)
