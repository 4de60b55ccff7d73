"""The control socket under clients that crowd, stall, die, send garbage or are someone else."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import (PTRACER, Target, Tracer, attach, build, calls, descriptors, ordinary_user,
                     ptracer, run, start, start_ptracer, status_of, tracer_of, wait_until)
from harness.procfs import descendants_of

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be a second user")
OWNER, STRANGER = ordinary_user(), 65533


class Raw:
    """A client that speaks the protocol by hand."""

    def __init__(self, tracer):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(f"\0ptracer/{tracer.pid}/")
        self.lines = self.socket.makefile("rb")

    def read(self):
        return json.loads(self.lines.readline())

    def send(self, *options):
        self.socket.sendall(json.dumps({"options": options}).encode() + b"\n")

    def ask(self, *options):
        self.send(*options)
        return self.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lines.close()
        self.socket.close()


def greeted(tracer):
    client = Raw(tracer)
    assert client.read() == {"protocol": 1}
    return client


def python(script, *args, **options):
    """A second user may not be able to read the files of the tests."""
    return Target(sys.executable, "-c", "import os, socket, sys\n" + script, *args, **options)


@pytest.fixture
def traced():
    """A target and its tracer. Whatever the test does, the session must come out exact."""
    with Target(build("counter.c")) as target, attach(target, "-A", "step@arg1") as tracer:
        target.ask(1)
        yield target, tracer
        target.ask(1)
        ptracer("-p", target.pid, "--detach")
        tracer.wait()
    assert [call.args for call in calls()] == [{"arg1": 0}, {"arg1": 1}]


def test_garbage_gets_an_error_and_changes_nothing(traced, rng):
    _, tracer = traced
    lines = [b"", b"GET / HTTP/1.1\r", b"{", b"[]", b"null", b"{}", b"{} {}", b"[" * 100000,
             b'{"options":7}', b'{"options":[7]}', b'{"options":[null]}',
             b'{"options":["--detach\\u0000"]}', b'{"options":["--detach","--depth=x"]}',
             b'{"options":["-U","step","-P","no_such_function"]}', b'{"options":["-o","here"]}',
             b'{"options":["--opt-file=/dev/zero"]}', rng.randbytes(9999).replace(b"\n", b"")]
    with greeted(tracer) as client:
        client.socket.sendall(b"\n".join(lines) + b"\n")
        for line in lines:
            reply = client.read()
            assert reply["status"] == 2 and reply["messages"].startswith("ptracer: "), line[:50]
        assert client.ask("--status")["status"] == 0


def test_an_endless_message_is_refused(traced):
    with greeted(traced[1]) as client:
        with pytest.raises((BrokenPipeError, ConnectionResetError)):
            client.socket.sendall(b"x" * (16 << 20))
        assert "limited to 1048576 bytes" in client.read()["messages"]


def test_stalled_clients_keep_nobody_out(traced):
    target, tracer = traced
    with ExitStack() as stack:
        deaf = stack.enter_context(greeted(tracer))
        deaf.socket.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                deaf.send("--status")
        for _ in range(80):
            stack.enter_context(Raw(tracer)).socket.sendall(b'{"options":["--det')
        assert "step" in ptracer("-p", target.pid, "--status").out


def test_clients_that_die_leave_nothing(traced):
    target, tracer = traced
    before = len(descriptors(tracer.pid))
    for number in range(200):
        with Raw(tracer) as client:
            client.socket.sendall(b'{"options":["--status","--watch"]}\n'[:number % 70])
    ptracer("-p", target.pid, "--status")
    wait_until(lambda: len(descriptors(tracer.pid)) == before, "the connections to close")


def test_the_limit_on_clients_is_told(traced):
    target, tracer = traced
    with ExitStack() as stack:
        for _ in range(64):
            assert stack.enter_context(greeted(tracer)).ask("--status")["status"] == 0
        assert "64 clients" in ptracer("-p", target.pid, "--status", status=1).err


def test_a_watcher_that_reads_nothing_holds_nobody_up():
    with Target(build("counter.c")) as target, attach(target, "-A", "step@arg1,arg2/s") as tracer:
        with greeted(tracer) as client:
            assert client.ask("--watch")["status"] == 0
            target.ask(15000)
            view = ""
            while "lines skipped" not in view:
                view = client.read()["view"]
    assert len(calls()) == 15000


def test_a_client_shows_the_view_until_the_tracer_ends():
    with Target(build("counter.c")) as target, attach(target, "-P", "main"):
        watcher = start_ptracer("-p", target.pid, "--watch", "-A", "step@arg2/s",
                                stderr=subprocess.PIPE)
        wait_until(lambda: "step" in ptracer("-p", target.pid, "--status").out, "the probe")
        target.ask(2)
    view = watcher.communicate(timeout=30)[1]
    assert (watcher.returncode, view.count(b"step("), b'"odd"' in view) == (0, 2, True)
    assert b"\033" not in view


def test_many_first_attaches_become_one_tracer():
    with Target(build("counter.c", "-g0")) as target:
        racers = [start_ptracer("-p", target.pid, "--background", "-A", f"step@arg{n}",
                                stderr=subprocess.PIPE) for n in range(1, 7)]
        assert [(racer.communicate(timeout=30)[1], racer.wait()) for racer in racers] == \
            [(b"", 0)] * 6
        with Tracer(tracer_of(target.pid)):
            target.ask(1)
    assert os.listdir() == ["ptracer.data.1"]
    assert [sorted(call.args) for call in calls()] == [[f"arg{n}" for n in range(1, 7)]]


def test_many_clients_at_once_are_each_carried_out():
    with Target(build("counter.c")) as target, attach(target, "-P", "step"):
        clients = [start_ptracer("-p", target.pid, "--session=rotate") for _ in range(12)]
        assert [client.wait(timeout=30) for client in clients] == [0] * 12
    assert sorted(os.listdir()) == sorted(f"ptracer.data.{n}" for n in range(1, 14))


def test_a_stopped_tracer_is_reported_and_gets_no_command(traced):
    target, tracer = traced
    tracer.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_of(tracer.pid)["State"][0] == "T", "the stop")
    assert f"kill -CONT {tracer.pid}" in ptracer("-p", target.pid, "-U", "step", status=1).err
    tracer.send_signal(signal.SIGCONT)


def test_a_killed_tracer_leaves_no_socket():
    with Target(build("counter.c")) as target:
        first = attach(target, "-P", "step")
        first.kill()
        assert "no ptracer traces" in ptracer("-p", target.pid, "--status", status=1).err
        with pytest.raises(ConnectionRefusedError):
            Raw(first)


def test_a_command_for_another_process_is_refused(traced):
    """That is what a client sends if its process has died and the id has been used again."""
    with greeted(traced[1]) as client, Target(build("counter.c")) as other:
        reply = client.ask(f"--pid={other.pid}", "--detach")
        assert reply["status"] == 1 and f"does not trace {other.pid}" in reply["messages"]


def test_the_target_exits_among_commands():
    with Target(build("counter.c")) as target:
        tracer = attach(target, "-P", "step")
        target.ask(3)
        with greeted(tracer) as client:
            for _ in range(200):
                client.send("--session=rotate")
            assert client.read()["status"] == 0
            target.finish()
            with suppress(ConnectionResetError):
                assert {json.loads(line)["status"] for line in client.lines} <= {0, 1}
        tracer.wait()
    assert len(calls("ptracer.data.1")) == 3 and calls() == []


@needs_root
def test_another_user_cannot_command():
    with Target(build("counter.c"), user=OWNER) as target, \
            attach(target, "-P", "step", user=OWNER) as tracer:
        refused = ptracer("-p", target.pid, "--detach", user=STRANGER, status=1)
        assert f"another user (uid {OWNER})" in refused.err
        # The tracer does not rely on the client's manners.
        said = python("s = socket.socket(socket.AF_UNIX); s.connect('\\0' + sys.argv[1])\n"
                      "try: s.send(b'{\"options\":[\"--detach\"]}\\n')\n"
                      "except OSError: pass\n"
                      "print(s.recv(999).decode(), end='')",
                      f"ptracer/{tracer.pid}/", user=STRANGER, greets=False).finish()
        assert [sorted(json.loads(line)) for line in said] == [["protocol", "refused"]]
        for user in OWNER, None:
            assert "step" in ptracer("-p", target.pid, "--status", user=user).out


@needs_root
def test_an_owner_cannot_command_roots_tracer():
    with Target(build("counter.c"), user=OWNER) as target, attach(target, "-P", "step") as tracer:
        assert "(uid 0)" in ptracer("-p", target.pid, "--detach", user=OWNER, status=1).err
        assert tracer_of(target.pid) == tracer.pid


SQUATTER = """
held = [socket.socket(socket.AF_UNIX) for name in sys.argv[1:]]
for each, name in zip(held, sys.argv[1:]):
    each.bind('\\0' + name); each.listen(); each.setblocking(False)
print('ready', os.getpid(), flush=True)
sys.stdin.read()
for each in held:
    try:
        while True: print(len(each.accept()[0].recv(999)))
    except BlockingIOError: pass
"""


@needs_root
def test_another_user_cannot_pose_as_the_tracer_or_block_it():
    with Target(build("counter.c")) as target:
        # The tracer's id is known before it starts.
        launcher = start("sh", "-c", 'read -r _; exec "$@"', "sh", PTRACER, "-p", target.pid, "-q",
                         "-P", "step", stdin=subprocess.PIPE)
        names = f"ptracer/{launcher.pid}/", f"ptracer/{launcher.pid}/0", \
            f"ptracer/claim/{target.pid}"
        squatter = python(SQUATTER, *names, user=STRANGER)
        launcher.stdin.close()
        wait_until(lambda: tracer_of(target.pid), "the attach")
        status = json.loads(ptracer("-p", target.pid, "--status", "--json").out)
        assert status["tracer"] == launcher.pid
        ptracer("-p", target.pid, "--detach")
        assert launcher.wait(timeout=30) == 0
        assert set(squatter.finish()) == {"0"}, "it was tried, and told nothing"


@pytest.mark.parametrize("spaces", [["--net"], ["--pid", "--fork", "--mount-proc"]])
def test_a_tracer_in_other_namespaces(spaces):
    if run("unshare", *spaces, "true", status=None).status:
        pytest.skip("this user cannot make namespaces")
    with Target("unshare", *spaces, PTRACER, "run", "-q", "-P", "step",
                build("counter.c")) as target:
        [pid] = [each for each in descendants_of(target.process.pid)
                 if Path(f"/proc/{each}/exe").resolve().name == "counter"]
        target.ask(2)
        ptracer("-p", pid, "--session=stop")
        assert len(calls()) == 2
