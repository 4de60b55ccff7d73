"""libptracer-ctl: what it exports, its silence untraced, and its effect on a tracer."""

import re
import sys

from harness import BUILD, ROOT, Target, attach, build, calls, events, only, ptracer, run

LIBRARY = BUILD / ".libs" / "libptracer-ctl.so"
EVERYTHING = "start stop open close text long null &start"


def program(*flags, compiler="gcc"):
    return build("ctl.c", f"-I{ROOT}/src/ctl", *flags, LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}",
                 compiler=compiler)


def steps(session="ptracer.data"):
    return [call.args["arg1"] for call in calls(session, "step")]


def log_of(request, level=None, under=None):
    env = {} if level is None else {"PTRACER_CTL_LOG": level}
    with Target(program(), env=env, under=under) as target:
        target.ask(request)
    return [line.split(": ")[1:3] for line in target.errors.splitlines()]


def test_exports_and_needs():
    exported = re.findall(r" T (\S+)", run("nm", "-D", LIBRARY).out)
    header = (ROOT / "src/ctl/ptracer-ctl.h").read_text()
    hooks = (ROOT / "src/model/ctl.h").read_text()
    assert sorted(exported) == sorted(
        [f"{name}@@PTRACER_CTL_1" for name in re.findall(r"^void (\w+)", header, re.M)]
        + [f"{name}@@PTRACER_CTL_HOOKS" for name in re.findall(r'"(ptracer_hook_\w+)"', hooks)])
    assert re.findall(r"(NEEDED|SONAME) +(\S+)", run("objdump", "-p", LIBRARY).out) == [
        ("NEEDED", "libc.so.6"), ("SONAME", "libptracer-ctl.so.1")]


def test_untraced_it_is_silent():
    assert log_of(EVERYTHING) == []


def test_log_levels():
    assert log_of("start stop", "2") == [["warning", "ptracer_start"]]
    assert log_of("start stop", "4") == [["warning", "ptracer_start"], ["debug", "ptracer_stop"]]
    assert log_of("start", "loud") == [["error", "PTRACER_CTL_LOG"]]
    said = [["error", "ptracer_mark"], ["warning", "ptracer_mark"], ["info", "ptracer_start"],
            ["debug", "ptracer_mark"]]
    for level in range(5):
        assert log_of("null long start text", str(level), ["-q", "-P", "step"]) == said[:level]


def test_each_call_is_in_force_when_it_returns(engine):
    options = ["-q", engine, "--no-trace-from-start", "-A", "step@arg1"]
    with Target(program(), under=options) as target:
        target.ask("1 start 2 &stop 3 &start &4 close 5 close open open 6")
    assert (steps("ptracer.data.1"), steps("ptracer.data.2")) == ([2, 4], [6])


def test_marks_from_cxx_after_a_late_attach():
    with Target(program(compiler="g++")) as target:
        target.ask("early stop")
        with attach(target, "-A", "step@arg1"):
            target.ask("1 warm 2 null &other long")
    trace = [event for event in events() if event["ev"] in ("enter", "mark")]
    assert [event.get("text") or event["fn"] for event in trace[:3]] == ["step", "warm", "step"]
    marks = {event["text"][:4096]: event["tid"] == target.pid for event in only(trace, "mark")}
    assert marks == {"warm": True, "other": False, "x" * 4096: True}


def test_from_python():
    script = (f"import ctypes; ctl = ctypes.CDLL({str(LIBRARY)!r}); ctl.ptracer_mark(b'unseen');"
              "ctl.ptracer_start(); ctl.ptracer_mark('caf\\xe9'.encode())")
    assert run(sys.executable, "-c", script).err == ""
    ptracer("run", "-q", "--no-trace-from-start", "-P", "Py_Exit", sys.executable, "-c", script)
    assert [event["text"] for event in only(events(), "mark")] == ["café"]


def test_the_manuals_example_builds_against_an_installed_copy(tmp_path):
    run("make", "-s", "-C", BUILD, "install-libLTLIBRARIES", "install-includeHEADERS",
        "install-pkgconfigDATA", f"DESTDIR={tmp_path}")
    [description] = tmp_path.rglob("ptracer-ctl.pc")
    flags = run("pkg-config", "--define-prefix", "--cflags", "--libs", description,
                f"--define-variable=libdir={description.parent.parent}",
                f"--define-variable=includedir={next(tmp_path.rglob('ptracer-ctl.h')).parent}")
    page = (ROOT / "man/libptracer-ctl.3").read_text()
    (tmp_path / "prog.c").write_text(re.search(r"^#include.*?^}\n", page, re.M | re.S)[0])
    run("cc", "-Wall", "-Werror", "prog.c", *flags.out.split(), "-o", "prog")
    ptracer("run", "--no-trace-from-start", "-A", "puts@arg1/s", "./prog",
            env={"LD_LIBRARY_PATH": str(description.parent.parent)})
    assert [call.args["arg1"] for call in calls()] == ["working"]
