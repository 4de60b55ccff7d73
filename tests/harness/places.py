"""Where the sources, the program under test and the scratch files are."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
TARGETS = TESTS / "targets"
PTRACER = Path(os.environ.get("PTRACER", ROOT / "build" / "ptracer")).resolve()
BUILD = Path(os.environ.get("PTRACER_BUILD", PTRACER.parent)).resolve()

KEEP_SCRATCH = "PTRACER_TEST_DIR" in os.environ


def _scratch() -> Path:
    """One directory for the whole run, which its workers inherit and any user can enter."""
    given = os.environ.get("PTRACER_TEST_DIR") or os.environ.get("PTRACER_TEST_RUN")
    path = Path(given or tempfile.mkdtemp(prefix="ptracer-")).resolve()
    if not given:
        os.environ["PTRACER_TEST_RUN"] = str(path)
        atexit.register(shutil.rmtree, path, ignore_errors=True)
    (path / "cache").mkdir(parents=True, exist_ok=True)
    path.chmod(0o755)
    (path / "cache").chmod(0o755)
    return path


SCRATCH = _scratch()
CACHE = SCRATCH / "cache"


def is_sanitized() -> bool:
    """AddressSanitizer holds on to freed memory, so the program's size then says nothing."""
    return b"__asan_init" in PTRACER.read_bytes()
