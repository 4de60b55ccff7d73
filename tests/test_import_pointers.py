"""A library call through a pointer that the program took from its GOT."""

import pytest

from harness import build_text, calls, ptracer

SOURCE = """
#include <stdlib.h>
int main(void)
{
    int (*volatile convert)(const char *) = atoi;
    return convert("20") + convert("22") != 42;
}
"""


@pytest.mark.parametrize("flags", [[], ["-fno-plt", "-Wl,-z,now"]], ids=["lazy", "now"])
def test_each_call_is_seen_once(flags, engine):
    program = build_text("pointer.c", SOURCE, *flags)
    ptracer("run", "-q", engine, "-R", "atoi@plt@retval/i32", program)
    assert [(call.fn, call.ret) for call in calls()] == [("atoi", 20), ("atoi", 22)]
