"""The options, the help and the manual agree, and the examples in them work."""

import re
import shlex
from pathlib import Path

import pytest

from harness import PTRACER, ROOT, Target, attach, build, build_text, calls, ptracer, run

MANUAL = (ROOT / "man/ptracer.1").read_text()
SAMPLES = {"TIME": "1s", "SIZE": "1M", "N": "1", "PERCENT": "5", "PID,...": "1", "PID": "1",
           "DIR": ".", "FILE": "/dev/null", "SIG@ACTION,...": "USR1@finish",
           "PATTERN@ACTION,...": "f@hide"}
DAEMON = r"""
#include "target.h"
TRACED long parse(long number, const char *text) { return number + *text; }
TRACED long handle(long number) { return parse(number, "x"); }
int main(void) { while (next_request()) handle(1); }
"""


def section(title):
    return re.search(rf"^\.Sh {title}\n(.*?)^\.Sh ", MANUAL, re.M | re.S)[1]


def helped(*command):
    """For each long name: its letter and its value."""
    text = ptracer(*command, "--help-all").out
    lines = re.findall(r"^ (?:-(\w), )?--([\w-]+)(?:=(\S+))?", text, re.M)
    return {name: (letter, value) for letter, name, value in lines}


def test_the_help_and_the_manual_have_the_same_options():
    def shape(value):
        return value.split("|") if "|" in value else bool(value)

    documented = re.findall(r"^\.It (?:Fl (\w) , )?Fl -([\w-]+)(?: Ns = Ns (?:Cm )?(.*))?$",
                            section("OPTIONS"), re.M)
    assert [(name, letter, shape(value.replace(" ", ""))) for letter, name, value in documented] \
        == [(name, letter, shape(value)) for name, (letter, value) in helped().items()]


def test_each_command_takes_just_what_its_help_lists():
    every, of_run = helped(), helped("run")
    assert len(every) > len(of_run) > 30 and of_run.items() <= every.items()
    words = {name: [f"--{name}={choice}" if value else f"--{name}"
                    for choice in (value.split("|") if "|" in value else [SAMPLES.get(value, "f")])]
             for name, (_, value) in every.items()}
    ptracer(*(word for name in every for word in words[name]))
    ptracer("run", *(word for name in of_run for word in words[name]))
    for name in every.keys() - of_run.keys():
        assert "not for ptracer run" in ptracer("run", words[name][0], "true", status=2).err


@pytest.mark.parametrize("command", ["", *"run list replay report graph info export".split()])
def test_the_help_fits_two_screens(command):
    lines = ptracer(*command.split(), "--help").out.splitlines()
    assert len(lines) <= 2 * 24 and max(map(len, lines)) <= 80


@pytest.mark.parametrize("command", [[], ["run"]], ids=["attach", "run"])
def test_the_short_help_names_every_option(command):
    options = ptracer(*command, "--help").out.partition("Common options")[2].partition("Examples")
    assert set(re.findall(r"--([\w-]+)", options[0])) == helped(*command).keys()


def test_list_takes_what_its_help_and_its_manual_have():
    manual = (ROOT / "man/ptracer-spec.7").read_text().partition(".Ss ptracer list")[2]
    options = re.findall(r"^ (?:-(\w), )?--([\w-]+)(?:=(\S+))?", ptracer("list", "-h").out, re.M)
    assert {letter or f"-{name}" for letter, name, _ in options} - {"h"} \
        == set(re.findall(r"Fl (\S+)", manual.partition("\n.Sh ")[0]))
    ptracer("list", *(f"--{name}={SAMPLES.get(value, value.split('|')[0])}" if value
                      else f"--{name}" for _, name, value in options))


def test_the_manual_has_every_action_and_command():
    refusal = ptracer("run", "-T", "f@", "true", status=2).err.splitlines()[0]
    actions = re.findall(r"\w+", refusal.partition("an action:")[2])
    assert sorted(actions) == sorted(re.findall(r"^\.It Cm (\w+)", section("TRIGGERS"), re.M))
    with Target(build("counter.c")) as target:
        listed = re.findall(r"^  (\w+)", ptracer("-p", target.pid, "-i", input="help").out, re.M)
    documented = re.findall(r"^\.It Ic (\w+(?: , \w+)*)", section("THE PROMPT"), re.M)
    assert sorted(listed) == sorted(" , ".join(documented).split(" , "))


def examples(source):
    if source != "manual":
        text = ptracer(*source.split()).out.partition("Examples:")[2]
        return [line.split("  ")[0] for line in re.findall(r"^  (ptracer .*)", text, re.M)]
    text = section("EXAMPLES").replace(r"\(aq", "'").replace(r"\e", "\\")
    return re.findall(r"^\$ (.*(?:\n    .*)*)", text, re.M)


@pytest.mark.parametrize("source", ["--help", "run --help", "list --help", "manual"])
def test_the_examples_work(source):
    Path("prog").symlink_to(build_text("daemon.c", DAEMON))
    Path("ptracer").symlink_to(PTRACER)
    assert len(commands := examples(source)) >= 4
    with Target("./prog") as target:
        for command in commands:
            run("sh", "-c", f"PATH={shlex.quote(str(Path.cwd()))}:$PATH; "
                + command.replace("4242", str(target.pid)))
            target.ask()


def test_a_client_reads_its_own_file_of_options():
    Path("elsewhere").mkdir()
    Path("elsewhere/spec").write_bytes(b"\xef\xbb\xbf# odd ones\r\n\r\n-o odd -A step@arg1\r\n"
                                       b"-T 'step@if:arg1 & 1'\r\n")
    with Target(build("counter.c")) as target, attach(target, "-P", "step"):
        ptracer("-p", target.pid, "--opt-file", "spec", cwd="elsewhere")
        target.ask(4)
    assert [call.args["arg1"] for call in calls("elsewhere/odd")] == [1, 3]
