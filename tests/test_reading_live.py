"""The readers among other processes: a writer at work, pipes, pagers and terminals."""

import fcntl
import os
import pty
import re
import shlex
import struct
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Target, attach, build, info, ptracer, start_ptracer, strict_json
from harness.authoring import START, Script
from harness.commands import PATIENCE, is_readable
from harness.stories import shop


class Writer:
    """Lets out a finished session's bytes bit by bit, holding the lock that a tracer holds."""

    def __init__(self, script, form, path):
        (whole,) = script.store(f"whole-{path}", form, chunk=2).glob("events.*")
        self.rest = whole.read_bytes()
        Path(path).mkdir()
        self.file = open(Path(path, whole.name), "wb", buffering=0)
        fcntl.fcntl(self.file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))

    def write(self, share):
        count = int(len(self.rest) * share)
        self.file.write(self.rest[:count])
        self.rest = self.rest[count:]


def numbered(first, count):
    script = Script(start=START + 1000 * first)
    for number in range(first, first + count):
        script.call("f", {"n": number})
    return script


def read_until(fd, pattern):
    text = b""
    while not re.search(pattern, text):
        assert is_readable(fd, PATIENCE) and (more := os.read(fd, 65536)), text
        text += more
    return text


def follow(*arguments):
    return start_ptracer("replay", "--follow", *arguments, stdout=subprocess.PIPE,
                         stderr=subprocess.PIPE)


@pytest.mark.parametrize("form", ["binary", "json"])
def test_follow_shows_calls_as_they_come_and_goes_on_after_a_rotation(form):
    first = Writer(numbered(0, 30), form, "t.1")
    first.write(0.5)
    assert (info("t")["state"], info("t")["problems"]) == ("recording", [])
    assert "still being recorded" in ptracer("report", "t").err
    reader = follow("t")
    text = read_until(reader.stdout.fileno(), rb"n=5\)")
    second = Writer(numbered(30, 30), form, "t.2")
    second.write(0.5)
    first.write(1)
    text += read_until(reader.stdout.fileno(), rb"n=35\)")
    second.write(1)
    rest, said = reader.communicate(timeout=PATIENCE)
    assert re.findall(rb"n=(\d+)", text + rest) == [b"%d" % number for number in range(60)]
    assert (reader.returncode, said) == (0, b"")


def test_follow_says_when_sessions_were_deleted_before_it_came_to_them():
    first = Writer(numbered(0, 30), "binary", "t.1")
    first.write(0.5)
    reader = follow("t")
    read_until(reader.stdout.fileno(), rb"n=5\)")
    Writer(numbered(90, 30), "binary", "t.4").write(1)
    first.write(1)
    rest, said = reader.communicate(timeout=PATIENCE)
    assert b"n=119)" in rest and b"between t.1 and t.4 was deleted" in said


@pytest.mark.parametrize("form", ["binary", "json"])
def test_a_real_tracer_is_followed_through_a_rotation(form):
    with Target(build("counter.c")) as target:
        with attach(target, "-A", "step@arg1,parity", "-R", "step", f"--format={form}"):
            reader = follow()
            target.ask(2)
            text = read_until(reader.stdout.fileno(), rb"= 3;")
            ptracer("-p", target.pid, "--session=rotate")
            target.ask(1)
    rest, said = reader.communicate(timeout=PATIENCE)
    assert re.findall(rb"step.*", text + rest) == [b'step(arg1=0, parity="even") = 0;',
                                                   b'step(arg1=1, parity="odd") = 3;',
                                                   b'step(arg1=2, parity="even") = 4;']
    assert (reader.returncode, said) == (0, b"")
    rows = strict_json(ptracer("report", "--all", "--by", "parity", "--format=json").out)
    assert {row["value"]: row["calls"] for row in rows} == {"even": 2, "odd": 1}


def test_follow_ends_when_the_writer_dies():
    writer = Writer(numbered(0, 30), "binary", "t.1")
    writer.write(0.5)
    reader = follow("t.1", "-P", "f;later")
    read_until(reader.stdout.fileno(), rb"n=5\)")
    writer.file.close()
    assert b"never closed" in reader.communicate(timeout=PATIENCE)[1]
    assert reader.returncode == 0


def test_follow_ends_when_nobody_reads_it():
    writer = Writer(numbered(0, 30), "binary", "t.1")
    writer.write(0.5)
    reader = follow("t")
    read_until(reader.stdout.fileno(), rb"n=5\)")
    reader.stdout.close()
    assert (reader.wait(PATIENCE), reader.stderr.read()) == (0, b"")


@pytest.mark.parametrize("command", ["replay", "replay --by-thread", "report", "graph", "info",
                                     "export", "export --format=chrome", "export --help"])
def test_a_closed_pipe_ends_a_reader_quietly(command):
    script = shop()
    script.event("lost", count=1)
    script.store(times=2000)
    theirs, ours = os.pipe()
    os.close(theirs)
    assert ptracer(*command.split(), stdout=ours).err == ""
    os.close(ours)


def on_terminal(*arguments, **environment):
    """All that a reader writes to the terminal that it runs on."""
    ours, theirs = pty.openpty()
    reader = start_ptracer(*arguments, stdin=theirs, stdout=theirs, stderr=theirs,
                           env={"TERM": "xterm", "NO_COLOR": "", **environment})
    os.close(theirs)
    text = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while is_readable(ours, PATIENCE):
            text += terminal.read(65536)
    assert reader.wait() == 0
    return text.decode().replace("\r\n", "\n")


def test_colour_only_on_a_terminal():
    shop().store()
    plain = ptracer("replay").out
    coloured = on_terminal("replay", "--no-pager")
    assert "\x1b" not in plain and "\x1b[1mhandle\x1b[0m" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == plain
    assert on_terminal("replay", "--no-pager", NO_COLOR="1") == plain
    assert on_terminal("replay", "--no-pager", "--color=never") == plain
    assert ptracer("replay", "--color=always").out == coloured


def test_the_pager():
    script = shop()
    script.event("lost", count=1)
    script.store()
    plain = ptracer("report")
    marking = {"PTRACER_PAGER": "sed 's/^/> /'"}
    assert on_terminal("report", **marking) == re.sub(r"(?m)^(?=.)", "> ", plain.out) + plain.err
    assert on_terminal("report", "--no-pager", **marking) == plain.out + plain.err
    assert on_terminal("report", PTRACER_PAGER="no-such-pager").endswith(plain.out + plain.err)
    assert ptracer("report", env=marking).out == plain.out


def test_long_work_shows_its_progress_on_a_terminal():
    shop().store(times=3000, chunk=1000)
    os.mkfifo("slow")
    ours, theirs = pty.openpty()
    reader = start_ptracer("export", "-o", "slow", stderr=theirs, env={"TERM": "xterm"})
    with open("slow", "rb", buffering=0) as slow:
        # The export lasts for as long as its output is read slowly.
        while not is_readable(ours, 0.05):
            assert slow.read(65536), "it ended without a word"
        assert re.match(rb"\rptracer: reading, \d+%", read_until(ours, b"%"))
        slow.readall()
    assert reader.wait(PATIENCE) == 0
    read_until(ours, rb"\r\x1b\[K$")
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("reader", ["replay", "report", "graph", "info", "export"])
def test_the_help_agrees_with_the_manual_and_its_examples_parse(reader):
    text = ptracer(reader, "--help").out
    manual = (ROOT / "man" / "ptracer-read.1").read_text()
    for option in re.findall(r"^ (?:-\w, )?--([\w-]+)", text, re.M):
        assert re.search(rf"Fl -{option}\b", manual), f"--{option} is not in the manual"
    examples = re.findall(r"^  ptracer (.*?)(?:  .*| \| .*)?$", text, re.M)
    assert len(examples) >= 3
    for example in examples:
        assert "no session" in ptracer(*shlex.split(example), status=1).err
