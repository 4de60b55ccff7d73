"""Compiles targets, each once, into a cache that parallel workers share."""

import fcntl
import hashlib
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from .places import CACHE, TARGETS

COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++", ".rs": "rustc", ".go": "go"}


def cached(key: bytes, name: str, make: Callable[[Path], object]) -> Path:
    """The file called `name` that `make` wrote for this key. Nobody may change it."""
    folder = CACHE / hashlib.sha256(name.encode() + b"\0" + key).hexdigest()[:16]
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    with open(folder / ".made", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        if os.fstat(stamp.fileno()).st_size == 0:
            make(folder / name)
            (folder / name).chmod(0o755)
            stamp.write("made\n")
    return folder / name


def _command(compiler: str, source: Path, flags: list[str], output: Path) -> list[str]:
    if compiler == "go":
        return ["go", "build", *flags, "-o", str(output), str(source)]
    if compiler == "rustc":
        return ["rustc", "--edition=2021", "-g", str(source), "-o", str(output), *flags]
    return [compiler, "-g", "-O2", "-pthread", "-D_GNU_SOURCE", f"-I{TARGETS}", str(source),
            "-o", str(output), *flags]


def build(source: str | Path, *flags: object, compiler: str = "", name: str = "") -> Path:
    """Compiles `source`, a path under tests/targets or an absolute one, and returns the output.

    The suffix picks gcc, g++, rustc or go, unless `compiler` names another, such as clang or
    musl-gcc. C and C++ get `-g -O2 -pthread` before `flags`, which can override them. The output is
    called `name`, by default the source's stem. It is shared: copy it before changing it.
    """
    path = TARGETS / source
    compiler = compiler or COMPILERS[path.suffix]
    words = [str(flag) for flag in flags]
    inputs = [path, *sorted(TARGETS.glob("*.h")), *sorted(path.parent.glob("*.h")),
              *(Path(word) for word in words if word.startswith("/") and os.path.isfile(word))]
    key = repr((compiler, str(path), words)).encode() + b"".join(p.read_bytes() for p in inputs)

    def make(output: Path) -> None:
        command = _command(compiler, path, words, output)
        done = subprocess.run(command, cwd=output.parent, capture_output=True, text=True,
                              env={"GOCACHE": str(CACHE / "go"), "CGO_ENABLED": "0", **os.environ})
        assert done.returncode == 0, f"{' '.join(command)}\n{done.stdout}{done.stderr}"

    return cached(key, name or path.stem, make)


def build_text(file_name: str, text: str, *flags: object, compiler: str = "",
               name: str = "") -> Path:
    """Like build, for a source that a test generates."""
    source = cached(text.encode(), file_name, lambda path: path.write_text(text))
    return build(source, *flags, compiler=compiler, name=name)
