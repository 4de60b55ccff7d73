"""Each mistake gets one clear message and its status, and the target is left as it was."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import (PTRACER, Target, attach, build, build_text, calls, footprint, info,
                     ordinary_user, patched_text, ptracer, run, start, start_ptracer, tracer_of,
                     wait_until)
from harness.commands import PATIENCE
from harness.orders import IDS, Orders, ids, program, sessions

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs a second user")


def refused(*args, status, **options):
    result = ptracer(*args, status=status, **options)
    assert result.out == "" and result.err.count("ptracer: ") == 1, result
    assert not sessions()
    return result.err


def refused_attach(target, *args, status, **options):
    before = footprint(target.pid)
    said = [refused("-p", target.pid, *args, *more, status=status, **options)
            for more in ([], ["--background"])]
    assert footprint(target.pid) == before and said[0] == said[1]
    return said[0]


def test_no_such_process():
    gone = start("true")
    gone.wait()
    for options in IDS, ["--status"]:
        assert "no such process" in refused("-p", gone.pid, *options, status=1).lower()


@needs_root
def test_another_users_process():
    with Orders() as target:
        assert "root" in refused_attach(target, *IDS, status=1, user=ordinary_user())


def test_a_process_that_is_not_dumpable():
    source = """#include "target.h"
    #include <sys/prctl.h>
    int main(void) { prctl(PR_SET_DUMPABLE, 0); while (next_request()) continue; }"""
    with Target(build_text("shy.c", source), user=ordinary_user()) as target:
        assert "dumpable" in refused("-p", target.pid, "-P", "main", status=1, user=ordinary_user())


def test_yama():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if not scope.exists() or scope.read_text() == "0\n":
        pytest.skip("Yama restricts nothing here")
    source = """#include "target.h"
    #include <sys/prctl.h>
    int main(void) { prctl(PR_SET_PTRACER, 0); while (next_request()) continue; }"""
    with Target(build_text("closed.c", source), user=ordinary_user()) as target:
        assert "ptrace_scope" in refused("-p", target.pid, "-P", "main", status=1,
                                         user=ordinary_user())


def test_a_process_that_is_traced_already():
    source = """#include "target.h"
    #include <sys/ptrace.h>
    int main(int argc, char **argv)
    {
        REQUIRE(ptrace(PTRACE_SEIZE, atoi(argv[1]), 0, 0) == 0);
        while (next_request()) continue;
    }"""
    with Orders() as target, Target(build_text("rival.c", source), target.pid) as rival:
        said = refused_attach(target, *IDS, status=1)
        assert "rival" in said and str(rival.pid) in said


def test_a_32_bit_program():
    source = ".globl _start\n_start: mov $29, %eax; int $0x80\n"  # pause()
    old = build_text("old.S", source, "-m32", "-nostdlib", "-static")
    try:
        target = start(old)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert "32-bit" in refused("-p", target.pid, "-P", "_start", status=1)
    assert (target.poll(), tracer_of(target.pid)) == (None, 0)
    source = ".globl _start\n_start: mov $1, %eax; mov $9, %ebx; int $0x80\n"  # exit(9)
    ending = build_text("ending.S", source, "-m32", "-nostdlib", "-static")
    assert "32-bit" in refused("run", ending, status=9)


def test_a_bad_spec_is_pointed_at():
    with Orders() as target:
        lines = refused_attach(target, "-A", "handle@arg1,arg2/z", status=2).splitlines()
    assert lines[-2][lines[-1].index("^")] == "z"


@pytest.mark.parametrize("options, words", [
    (["-P", "hendle"], "did you mean 'handle'"),
    (["-P", "scan", "-U", "scna"], "did you mean 'scan'"),
    (["-F", "prase"], "did you mean 'parse'"),
    (["-P", "getppid@orders"], "did you mean 'getppid@libc.so.6'"),
    (["-P", "^getppi.*zz"], "only in the executable"),
    (["-P", "^getpgi.$"], "'^getpgi.$@libc.so.6' has matches"),
    (["-P", "scan,save"], "';'"),
    (["-P", "scan@plt"], "no library call"),
    (["-A", "handle@idd"], "manner"),
    (["-A", "handle@arg9"], "arg9"),
    (["-T", 'handle@if:arg1 == "text"'], "arg1"),
    (["-T", "handle@snapshot"], "--ring"),
    (["-P", "scan", "--types", "absent.o"], "absent.o"),
    (["--duration", "1s"], "nothing to do"),
    ([], "nothing to do"),
], ids=str)
def test_what_cannot_apply(options, words):
    with Orders() as target:
        assert words in refused_attach(target, *options, status=2)


def test_a_program_with_a_refused_spec_never_runs():
    assert "manner" in refused("run", "-A", "handle@idd", program(), status=2)


@pytest.mark.parametrize("option", ["--status", "--detach", "--snapshot", "--trace=on",
                                    "--session=start", "--session=stop", "--session=rotate"])
def test_a_command_for_a_tracer_that_is_not_there(option):
    with Orders() as target:
        assert "no ptracer traces" in refused("-p", target.pid, option, status=1)


def test_an_unknown_command():
    assert "did you mean 'replay'" in refused("repaly", status=2)
    assert "ptracer run ./prog" in refused("./prog", status=2)
    assert "ptracer run -q" in refused("record", "./prog", status=2)
    assert "ptracer -p 42" in refused("42", status=2)
    assert "ptracer run" in ptracer(status=2).err
    assert ptracer("help", "replay").out == ptracer("replay", "--help").out


def test_a_name_that_was_stripped():
    run("strip", "-o", "bare", program())
    with Target("./bare") as target:
        assert "bare is stripped" in refused_attach(target, "-P", "handle", status=2)


@pytest.mark.parametrize("option", ["-Labsent.c", "-Z1M"])
def test_a_limit_that_leaves_nothing_to_trace(option):
    said = ptracer("run", "-q", "-P", "handle", option, program()).err
    assert said.startswith(f"ptracer: {option[:2]} leaves no function") and said.count("\n") == 1


@pytest.mark.parametrize("more", [[], ["--session=stop"], ["--ring", "1M"]], ids=str)
@pytest.mark.parametrize("base", ["closed/out", "absent/out"])
def test_an_output_directory_that_cannot_be_written(base, more):
    Path("closed").mkdir(0o555)
    user = {"user": ordinary_user()}
    assert base in refused("run", "-o", base, *more, program(), status=1, **user)
    with Orders(**user) as target:
        assert base in refused_attach(target, "-o", base, *IDS, *more, status=1, **user)


def limit_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 10, 8 << 10))


def fill(target, tracer):
    """Records until a write has failed, and returns what the tracer said."""
    wait_until(lambda: patched_text(target.pid), "the probes")

    def work():
        target.ask(20)
        ptracer("-p", target.pid, "--status", status=None)  # which also flushes
        return not tracer_of(target.pid)

    wait_until(work, "the tracer to give up")
    assert (tracer.wait(PATIENCE), patched_text(target.pid)) == (1, {})
    target.ask(1)
    return tracer.stderr.read().decode()


def check_readable_so_far(session):
    found = [call.args["arg1"] for call in calls(session, complete=False)]
    assert found and found == list(range(found[0], found[0] + len(found)))


@pytest.mark.parametrize("form", ["binary", "json"])
def test_a_file_that_cannot_grow(form):
    with Orders() as target:
        said = fill(target, start_ptracer("-p", target.pid, "-q", *IDS, f"--format={form}",
                                          prepare=limit_files, stderr=subprocess.PIPE))
    assert said.count("ptracer: ") == 1 and "File too large" in said and "ptracer.data.1" in said
    check_readable_so_far("ptracer.data.1")


def test_a_disk_that_fills():
    Path("disk").mkdir()
    if not shutil.which("unshare") or run("unshare", "-m", "mount", "-t", "tmpfs", "none", "disk",
                                          status=None).status:
        pytest.skip("a file system cannot be mounted here")
    script = "mount -t tmpfs -o size=24k none disk; echo ready $$; read line"
    with Target("unshare", "-m", "sh", "-c", f"{script} || true") as disk, Orders() as target:
        enter = os.open(f"/proc/{disk.pid}/cwd/disk", os.O_RDONLY)
        tracer = start("nsenter", "-t", disk.pid, "-m", "-w", PTRACER, "-p", target.pid, "-q", *IDS,
                       "-o", "disk/t", "--format=json", stderr=subprocess.PIPE)
        said = fill(target, tracer)
        assert said.count("ptracer: ") == 1 and "No space left" in said
        shutil.copytree(f"/proc/self/fd/{enter}/t.1", "saved.1")
        os.close(enter)
    check_readable_so_far("saved.1")


def test_a_launched_program_outlives_a_full_disk():
    with Target(build("counter.c"), under=["-q", "-A", "step@arg1", "--format=json"],
                prepare=limit_files) as target:
        wait_until(lambda: target.ask(50) or not tracer_of(target.pid), "the tracer to give up")
        wait_until(lambda: "File too large" in target.errors, "the tracer to say why")
    assert not info()["complete"]


def test_one_base_that_fails_leaves_the_others():
    Path("brief").mkdir()
    with Orders() as target:
        tracer = attach(target, *IDS)
        target.tell("-o", "brief/t", "-T", "save@session_start", "--session=stop")
        Path("brief").rmdir()
        target.ask(2)
        assert "cannot create" in target.tell("--status").err
        target.ask(1)
        target.tell("--detach", status=1)
        tracer.wait(status=1)
    assert ids() == [0, 1, 2]


def test_a_rotation_with_nowhere_to_go():
    """A client is refused, and its session goes on. A trigger cannot be, and ends the tracer."""
    Path("here").mkdir()
    with Orders() as target:
        tracer = attach(target, *IDS, "-o", "here/t", "-T", "save@session_stop,session_start")
        Path("here").rename("moved")
        assert "cannot create the session" in target.tell("--session=rotate", status=1).err
        target.ask(2)
        tracer.wait(status=1)
        assert patched_text(target.pid) == {}
    assert os.listdir("moved") == ["t.1"] and ids("moved/t.1") == [0, 1]


@pytest.mark.parametrize("spec, at, words", [
    ("-Af@arg0", "0", "count from 1"),
    ("-Af@arg1->", "", "a member's name"),
    ("-Af@name%rdi", "%rdi", "can have a place"),
    ("-Af@arg1%rdi/d%rsi", "%rsi", "a place already"),
    ("-Af@arg1/b", "", "':' and a length"),
    ("-Af@arg1/i24", "24", "8, 16, 32, 64 or 128"),
    ("-Af@arg1[x]", "x]", "expected an index"),
    ("-Tf@depth=0", "0", "a depth is from 1"),
    ("-Tf@if:dur,if:tid", "if:tid", "one condition"),
    ("-Tf@if:arg1 == 09", "09", "is octal"),
    ('-Tf@if:arg1 == "\\q"', 'q"', "unknown escape"),
    ("-P0x10@plt", "0x10@plt", "belongs to one file"),
    ("--signal=USR1", "", "'@' and an action"),
], ids=str)
def test_each_fault_in_a_spec_is_named_and_pointed_at(spec, at, words):
    message, text, pointer = refused("run", spec, "true", status=2).splitlines()
    assert words in message and text[pointer.index("^"):] == at


@pytest.mark.parametrize("line, words", [
    ("replay -r 1s", "has a '~' in it"),
    ("replay -f colour", "'colour' is not one of"),
    ("replay --tid", "needs a value"),
    ("replay --follow --by-thread", "cannot keep threads apart"),
    ("report -s size", "cannot sort by 'size'"),
    ("report --histogram=1", "takes no value"),
    ("report --histogram --slowest 3", "choose one of"),
    ("report --slowest 3 -n 2", "do not apply"),
    ("export --format=ctf", "name it with -o"),
    ("list true a b", "'b' is a second"),
    ("run --engine=jump -b 2G true", "at most 1G"),
    ("run --ring 1M --rotate-time 1s true", "does not rotate"),
    ("-p 1 parse", "give -P and its name"),
])
def test_options_that_do_not_fit(line, words):
    assert words in refused(*line.split(), status=2)
