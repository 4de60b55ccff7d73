"""`ptracer run`: the program behaves as it does alone, and its calls are recorded."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (Target, build, build_text, calls, has_ended, info, ordinary_user, patched_text,
                     ptracer, run, start_ptracer, tracer_of, wait_until)
from harness.commands import PATIENCE, is_readable
from harness.orders import IDS, Orders, ids, outline, program, sessions, trace_orders


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-no-pie", "-fno-pie"]], ids=" ".join)
@pytest.mark.parametrize("form", ["binary", "json"])
def test_calls_values_and_nesting(flags, form):
    trace_orders(f"--format={form}", "-P", "parse;scan;save", *IDS, "-R", "handle@retval/i64",
                 requests="5", flags=flags)
    assert outline().startswith("handle .parse ..scan handle .parse ..scan .save ..scan handle")
    assert [(call.args, call.ret) for call in calls(fn="handle")] == \
        [({"arg1": n}, n) for n in range(4)] + [({"arg1": 4}, -1)]
    assert str(program(*flags)) in info()["command"]


def test_with_no_option_it_traces_the_executable_and_its_library_calls():
    trace_orders()
    tree = outline()
    assert tree.startswith("main ")
    assert " .handle ..parse ...scan ..save ...scan ...getppid " in tree
    trace_orders("--no-libcall")
    assert " ..save ...scan " in outline() and "getppid" not in outline()


def test_an_ordinary_user():
    ptracer("run", "-q", *IDS, program(), input="3\n", user=ordinary_user())
    assert ids() == [0, 1, 2]
    assert os.stat("ptracer.data.1").st_mode & 0o777 == 0o700


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -SEGV $$", 139),
                                            ("kill -KILL $$", 137)])
def test_the_status_is_the_programs(script, status):
    ptracer("run", "-q", "-P", "malloc", "sh", "-c", script, status=status)
    assert calls(fn="malloc")


def test_a_program_that_cannot_run_leaves_no_session():
    Path("text").write_text("not a program\n")
    for name, status in ("no-such-program", 127), ("./absent", 127), ("./text", 126), (".", 126):
        said = ptracer("run", name, status=status).err
        assert said.count("\n") == 1 and said.startswith("ptracer: ") and name in said
    assert not sessions()


def test_a_script_is_traced_through_its_interpreter():
    Path("script").write_text("#!/bin/bash\ncd /usr; echo $PWD $1\n")
    Path("script").chmod(0o755)
    assert ptracer("run", "-q", "-A", "chdir@arg1/s", "./script", "word").out == "/usr word\n"
    assert [call.args for call in calls()] == [{"arg1": "/usr"}]


def test_it_keeps_its_streams_environment_signals_and_limits():
    def prepare():
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    looks = [["env"], ["ls", "/proc/self/fd"], ["cat", "/proc/self/limits", "-"],
             ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/no/such/file"]]
    for argv in looks:
        options = {"prepare": prepare, "input": "typed\n", "env": {"A": "b c"}, "status": None}
        assert ptracer("run", "-q", "-P", "malloc", *argv, **options) == run(*argv, **options)


def test_a_closed_stream_stays_closed():
    closed = {"prepare": lambda: os.close(0)}
    ptracer("run", "-q", "-P", "malloc", "test", "!", "-e", "/proc/self/fd/0", **closed)


def test_its_reader_sees_the_end_when_it_closes_its_output():
    tracer = start_ptracer("run", "-q", "-P", "malloc", "sh", "-c", "exec >&-; read line",
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert is_readable(tracer.stdout.fileno(), PATIENCE) and tracer.stdout.read() == b""
    tracer.communicate(b"\n", PATIENCE)
    assert tracer.returncode == 0


COUNT_SIGNALS = r"""
#include "target.h"
#include <signal.h>
static void note(int number) { print_line("got %d", number); }
int main(void)
{
    signal(SIGINT, note);
    signal(SIGUSR1, note);
    while (next_request())
        continue;
}
"""


@pytest.mark.parametrize("detached", [False, True], ids=["tracing", "detached"])
def test_a_signal_to_ptracer_goes_to_the_program(detached):
    with Target(build_text("signals.c", COUNT_SIGNALS), under=["-q", "-P", "note"]) as target:
        if detached:
            ptracer("-p", target.pid, "--detach")
        target.process.send_signal(signal.SIGINT)
        assert target.read_line() == f"got {signal.SIGINT}"
        target.process.terminate()
        assert target.process.wait(PATIENCE) == 128 + signal.SIGTERM
    assert len(calls()) == (not detached)


def test_a_signal_to_the_group_reaches_the_program_once():
    with Target(build_text("signals.c", COUNT_SIGNALS), under=["-q", "-P", "note"],
                process_group=0) as target:
        os.killpg(target.process.pid, signal.SIGINT)
        assert target.read_line() == f"got {signal.SIGINT}"
        target.process.send_signal(signal.SIGUSR1)  # passed on after a second SIGINT would be
        assert target.read_line() == f"got {signal.SIGUSR1}"


DAEMON = "(read line <&3; cd /usr) & echo ready $!"


def test_it_lasts_until_a_daemonised_child_has_ended():
    with Target("bash", "-c", f"exec 3<&0; {DAEMON}; exit 5",
                under=["-q", "-A", "chdir@arg1/s"]) as target:
        ptracer("-p", target.pid, "--status")
        target.finish(5)
    assert [(call.enter["pid"], call.args) for call in calls()] == [(target.pid, {"arg1": "/usr"})]


def test_a_signal_lets_go_of_a_daemonised_child():
    with Target("bash", "-c", f"exec 3<&0; {DAEMON}; echo $$",
                under=["-q", "-P", "chdir"]) as target:
        parent = int(target.read_line())
        wait_until(lambda: has_ended(parent), "the parent to end")
        target.process.terminate()
        assert target.process.wait(PATIENCE) == 0
        assert not has_ended(target.pid) and patched_text(target.pid) == {}


@pytest.mark.parametrize("limit", [["--count", 3], ["--duration", "1ms"]], ids=str)
def test_after_a_limit_the_program_runs_on_untraced(limit):
    with Orders(under=["-q", *IDS, *limit]) as target:
        target.ask(5)
        wait_until(lambda: not tracer_of(target.pid), "the tracer to let go")
        assert patched_text(target.pid) == {}
        target.ask(5)
    assert ids() == [0, 1, 2] or limit[0] == "--duration"


def test_the_live_view():
    seen = ptracer("run", "-A", "step@arg1,arg2/s", "-R", "step", build("counter.c"), input="2\n")
    assert re.search(r'step\(arg1=0, arg2="even"\) = 0.*\n.*step\(arg1=1, arg2="odd"\) = 3',
                     seen.err)
    assert "\033" not in seen.err and "step" not in seen.out
    assert seen.err.endswith("ptracer: 4 events in ptracer.data.1\n")
    assert trace_orders(*IDS).err == ""


def test_a_view_that_falls_behind_says_how_much_it_left_out():
    count, screen_and_view = 6000, os.pipe()
    text = r"""
    #include "target.h"
    TRACED void show(const char *text) {}
    int main(void)
    {
        static char text[1000];
        memset(text, 'x', sizeof text - 1);
        while (next_request())
            for (long left = request_number(); left > 0; left--)
                show(text);
    }"""
    with Target(build_text("wide.c", text), under=["-A", "show@arg1/s", "--string-size=1000"],
                stderr=screen_and_view[1]) as target, open(screen_and_view[0]) as screen:
        os.close(screen_and_view[1])
        target.ask(count)
        target.process.stdin.close()
        shown = screen.read()
    left_out = sum(int(number) for number in re.findall(r"left out (\d+) events", shown))
    assert left_out > 0 and abs(shown.count("show(") + left_out / 2 - count) <= 1
    assert info()["events"] == 2 * count


def test_sessions_are_never_overwritten():
    for requests in "1", "2", "3":
        trace_orders("-o", "out", *IDS, requests=requests)
    assert [len(ids(path)) for path in sessions("out")] == [1, 2, 3]
