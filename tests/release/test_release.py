"""Every way to install gives a ptracer that works outside the checkout: `make releasecheck`."""

import functools
import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, Target, Tracer, build, ordinary_user, ptracer, run, tracer_of

JOBS = f"-j{len(os.sched_getaffinity(0))}"
slowly = functools.partial(run, timeout=900)


@pytest.fixture(autouse=True)
def outside_make(monkeypatch):
    for name in "MAKEFLAGS", "MAKELEVEL", "MFLAGS":
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def checkout():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return run("git", "-C", ROOT, "ls-files").out.splitlines()


@pytest.fixture
def unpacked():
    """The tarball's directory."""
    slowly("make", "-s", "-C", BUILD, "dist")
    version = ptracer("--version").out.split()[1]
    with tarfile.open(BUILD / f"ptracer-{version}.tar.gz") as tarball:
        tarball.extractall()
    return Path(f"ptracer-{version}").resolve()


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*")
                  if path.is_symlink() or not path.is_dir())


def try_out(prefix, root="/"):
    """As an ordinary user: trace ls, attach to a process, and build a program with the library."""
    top = Path(f"{root}/{prefix}").resolve()

    def installed(*args):
        return run(top / "bin/ptracer", *args, user=ordinary_user())

    def counts():
        return {row["fn"]: row["calls"]
                for row in json.loads(installed("report", "--format=json").out)}

    assert installed("run", "-q", "ls", "-d", "/").out == "/\n"
    assert counts()["setlocale"] >= 1

    with Target(build("counter.c"), user=ordinary_user()) as target:
        installed("-p", target.pid, "--background", "-a", "-P", "step")
        with Tracer(tracer_of(target.pid)):
            target.ask(3)
    assert counts() == {"step": 3}

    [module] = top.rglob("ptracer-ctl.pc")
    flags = run("pkg-config", "--cflags", "--libs", module,
                env={"PKG_CONFIG_SYSROOT_DIR": str(Path(root).resolve())}).out.split()
    Path("marker.c").write_text('#include <ptracer-ctl.h>\nint main(void) { ptracer_mark("hi"); }')
    run("gcc", "-o", "marker", "marker.c", *flags, f"-Wl,-rpath,{module.parent.parent}")
    installed("run", "-q", "-P", "main", "./marker")
    assert '"text":"hi"' in installed("export", "--format=json").out

    pages = {path.name.removesuffix(".gz") for path in top.glob("share/man/man?/*")}
    assert pages >= {path.name for path in ROOT.glob("man/*.[1-8]")}


def test_destdir_and_uninstall():
    root = Path("root").resolve()
    slowly("make", "-s", "-C", BUILD, "install", f"DESTDIR={root}")
    prefix = re.search(r"^prefix = /(.*)", (BUILD / "Makefile").read_text(), re.M)[1]
    assert [name for name in files_under(root) if not name.startswith(prefix + "/")] == []
    try_out(prefix, root)
    slowly("make", "-s", "-C", BUILD, "uninstall", f"DESTDIR={root}")
    assert files_under(root) == []


def test_the_tarball_holds_every_source(checkout, unpacked):
    held = files_under(unpacked)
    assert [name for name in checkout if name not in held and not name.startswith(".")] == []
    assert [name for name in held if re.search("__pycache__|node_modules", name)] == []


def install_from(source, **options):
    prefix = Path("prefix").resolve()
    os.mkdir("objects")
    slowly(source / "configure", "-q", f"--prefix={prefix}", cwd="objects", **options)
    slowly("make", "-s", JOBS, "install", cwd="objects", **options)
    shutil.rmtree("objects")
    shutil.rmtree(source)
    try_out(prefix)


def test_from_the_tarball_without_autotools(unpacked):
    os.mkdir("absent")
    for tool in "aclocal", "aclocal-1.16", "autoconf", "autoheader", "automake", "automake-1.16":
        os.symlink("/bin/false", f"absent/{tool}")
    install_from(unpacked, env={"PATH": f"{Path('absent').resolve()}:{os.environ['PATH']}"})


def test_from_a_clone(checkout):
    run("git", "clone", "-q", f"file://{ROOT}", "clone")
    slowly("autoreconf", "-i", cwd="clone")
    install_from(Path("clone").resolve())


def test_from_the_debian_packages(unpacked):
    if not (shutil.which("dh") and shutil.which("lintian")):
        pytest.fail("debhelper or lintian is missing: run ./bootstrap tools")
    slowly("dpkg-buildpackage", "--no-sign", cwd=unpacked)
    version = unpacked.name.removeprefix("ptracer-")
    packages = sorted(path.name for path in Path().glob("*.deb") if "dbgsym" not in path.name)
    assert packages == [f"{name}_{version}_amd64.deb"
                        for name in ("libptracer-ctl-dev", "libptracer-ctl1", "ptracer")]
    tags = slowly("lintian", "--allow-root", "--display-info", *Path().glob("*.changes"),
                  status=None).out
    assert [tag for tag in tags.splitlines() if tag[0] in "EW" or "hardening" in tag] == []
    shutil.rmtree(unpacked)
    for package in packages:
        run("dpkg-deb", "--extract", package, "root")
    try_out("usr", "root")
