"""Programs that die, exec, load libraries, lose their files or live in other namespaces."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import (Target, attach, build, calls, children_of, ordinary_user, patched_text,
                     ptracer, run, tracer_of, wait_until)
from harness.commands import in_namespaces
from harness.examining import TRACED, Examination, check_trace, examine

ENDINGS = {
    "exit": 7, "raw_exit": 200, "abort": -signal.SIGABRT, "null_pointer": -signal.SIGSEGV,
    "wild_jump": -signal.SIGSEGV, "stack_overflow": -signal.SIGSEGV,
    "bad_instruction": -signal.SIGILL, "own_breakpoint": -signal.SIGTRAP,
    "killed": -signal.SIGKILL, "terminated": -signal.SIGTERM,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_it_ends_inside_a_call(ending, way):
    examination = Examination(way, build("situations/endings.c"), ending)
    examination.ask()
    examination.target.send("end" if way.attached else "end by the worker")
    found = examination.finish(ENDINGS[ending])
    check_trace(examination.lines, found)


def exec_into(successor, way, request="end by the worker", **options):
    examination = Examination(way, build("situations/endings.c"), "exec", successor, **options)
    examination.target.send(request)
    examination.lines += iter(examination.target.read_line, f"ready {examination.pid}")
    return examination


@pytest.mark.parametrize("request_line", ["end", "end by the worker"], ids=["main", "worker"])
@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("gcc", ["-static"]), ("musl-gcc", [])],
                         ids=["dynamic", "static", "musl"])
def test_probes_follow_an_exec(compiler, flags, request_line, way):
    successor = build("situations/successor.c", *flags, compiler=compiler)
    examination = exec_into(successor, way, request_line)
    examination.ask()
    found = examination.finish()
    check_trace(examination.lines, found)


def test_detach_after_an_exec(way):
    examination = exec_into(build("situations/successor.c"), way)
    examination.ask()
    ptracer("-p", examination.pid, "--detach")
    assert (tracer_of(examination.pid), patched_text(examination.pid)) == (0, {})
    examination.target.ask()
    examination.target.finish()
    check_trace(examination.lines, calls())


def test_a_32_bit_successor_is_let_go(way):
    examination = exec_into(build("situations/successor.c", "-m32"), way)
    examination.ask()
    wait_until(lambda: not tracer_of(examination.pid), "the tracer to let go")
    found = examination.finish()
    check_trace(examination.lines, found)
    assert way.attached or "32-bit" in examination.messages


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a program of another user's")
@pytest.mark.parametrize("naming", ["path", "own", "script", "spawned"])
def test_a_set_uid_successor_keeps_its_privileges(naming, engine):
    successor = Path(shutil.copy(build("situations/successor.c"), ".")).resolve()
    os.chown(successor, 1, 1)
    successor.chmod(0o4755)
    if "user 1\n" not in run(successor, input="\n", user=ordinary_user()).out:
        pytest.skip("set-uid has no effect in this directory")
    Path("script").write_text(f"#! {successor}\n")
    os.chmod("script", 0o755)
    name = {"own": "/proc/self/cwd/successor", "script": "script"}.get(naming, successor)
    ending = "spawn" if naming == "spawned" else "exec"
    with Target(build("situations/endings.c"), ending, name, under=["-q", engine, *TRACED],
                user=ordinary_user()) as target:
        target.send("end by the worker")
        while not target.read_line().startswith("ready"):
            pass
        assert "user 1" in target.ask()
    assert re.search(r"set-?(uid|user)", target.errors)


IN_EVERY_MODULE = ["--pending", "-A", "traced_.*@*@arg1", "-R", "traced_.*@*@retval"]


@pytest.fixture
def loader():
    os.mkdir("lib")
    for name, addend, flags in [("alpha", 100, ["-DPADDING=1"]), ("beta", 200, ["-DPADDING=21"]),
                                ("relocated", 300, ["-DPADDING=1", "-DRELOCATED_TEXT"])]:
        library = build("situations/plugin.c", "-shared", "-fPIC", "-Wl,-z,notext",
                        f"-DNAME=traced_{name}", f"-DADDEND={addend}", *flags)
        shutil.copy(library, f"lib/lib{name}.so")
    return shutil.copy(build("situations/loader.c", "-Wl,-rpath,$ORIGIN/lib"), "./loader")


@pytest.mark.parametrize("scenario", [
    "one_after_another", "from_several_threads", "in_a_new_namespace", "rebuilt_under_one_name",
    "with_text_relocations", "in_a_forked_child"])
def test_libraries_come_and_go(loader, scenario, way):
    examine(way, loader, scenario, spec=IN_EVERY_MODULE)


def test_dlopen_is_traced_and_still_knows_its_caller(loader, way):
    spec = [*IN_EVERY_MODULE, "-A", "dlopen@arg1/s", "-R", "dlclose@retval/i32"]
    examination = Examination(way, loader, "one_after_another", spec=spec, rehearsals=1)
    examination.ask()
    found = examination.detach_and_finish()
    check_trace(examination.lines, [call for call in found if "traced_" in call.fn], depths=False)
    assert [call.args["arg1"] for call in found if call.fn == "dlopen"] == \
        ["libalpha.so", "libbeta.so", "libalpha.so"]
    assert [call.ret for call in found if call.fn == "dlclose"] == [0, 0, 0]
    assert {(call.fn, call.enter["module"]) for call in found if call.fn.endswith("a")} == \
        {("traced_alpha", "libalpha.so"), ("traced_beta", "libbeta.so")}


def check_attach_to(target, pid, engine, **options):
    with attach(pid, engine, *TRACED, **options):
        lines = target.ask()
    check_trace(lines, calls(), threads=False)
    target.ask()


@pytest.mark.parametrize("user", [None, ordinary_user()], ids=["self", "ordinary"])
@pytest.mark.parametrize("fate", ["deleted", "replaced", "renamed"])
def test_the_file_is_not_where_it_was(fate, user, engine):
    program = shutil.copy(build("situations/successor.c"), "./program")
    with Target(program, user=user) as target:
        if fate == "renamed":
            os.rename(program, "another name")
        else:
            os.unlink(program)
        if fate != "deleted":
            shutil.copy(build("situations/successor.c", "-O0", "-static"), program)
        check_attach_to(target, target.pid, engine, user=user)


def test_a_replaced_library_is_never_mistaken_for_the_loaded_one(engine):
    def library(padding):
        return build("situations/plugin.c", "-shared", "-fPIC", "-DNAME=traced_alpha",
                     "-DADDEND=100", f"-DPADDING={padding}")

    path = Path(shutil.copy(library(1), "libalpha.so")).resolve()
    with Target(build("counter.c"), env={"LD_PRELOAD": str(path)}, user=ordinary_user()) as target:
        path.unlink()
        shutil.copy(library(21), path)
        tracer = attach(target, engine, "-A", "traced_alpha@arg1", user=ordinary_user())
    tracer.wait()
    assert [(call.args, call.how) for call in calls()] == [({"arg1": 2}, "return")]


def test_another_mount_namespace_has_another_file_at_that_path(engine):
    os.mkdir("bin")
    shutil.copy(build("situations/successor.c", "-O0", "-static"), "bin/program")
    script = 'mount -t tmpfs none bin && cp "$0" bin/program && exec "$PWD/bin/program"'
    with Target(*in_namespaces("--mount"), "sh", "-c", script,
                build("situations/successor.c")) as target:
        check_attach_to(target, target.pid, engine)


def test_a_container(engine):
    os.mkdir("root")
    shutil.copy(build("situations/sampler.c", "-static"), "root/init")
    with Target(*in_namespaces("--mount", "--pid", "--net", "--ipc", "--fork"),
                "--root=root", "/init", "everything") as target:
        assert target.pid == 1
        [outside] = children_of(target.process.pid)
        check_attach_to(target, outside, engine)
        assert outside in {call.enter["pid"] for call in calls()}
