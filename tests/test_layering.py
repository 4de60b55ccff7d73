"""Holds the sources to the architecture: who may include whom, and who may know what."""

import re

import pytest

from harness import ROOT

# A room includes only itself and rooms of a lower number.
LEVELS = {
    "src/base": 0, "src/ctl": 0,
    "src/model": 1,
    "arch": 2, "src/spec": 2, "src/debuginfo": 2, "src/filter": 2, "src/calltree": 2,
    "formats": 3, "src/tracee": 3,
    "src/analysis": 4, "src/capture": 4,
    "src/engine": 5,
    "src/session": 6,
    "src/control": 7,
    "src/cli": 8,
}

# What is matched in code, without comments and strings, and the only rooms where it may be.
SECRETS = {
    "registers": (r"\b(r[abcd]x|r[sd]i|r[sbi]p|orig_rax|eflags|[xyz]mm\d+|[fg]s_base)\b", {"arch"}),
    "older calls": (r"\bSYS_(v?fork|epoll_wait|poll|select|open|pipe|dup2|arch_prctl)\b", {"arch"}),
    "capstone": (r"<capstone|\bX86_", {"arch"}),
    "ptrace": (r"\bptrace\s*\(", {"src/tracee"}),
    "aborting": (r"\b(abort|assert)\s*\(", set()),
}
COMMENT_OR_LITERAL = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'', re.S)


def room_of(path):
    parts = path.relative_to(ROOT).parts
    return "/".join(parts[:2]) if parts[0] == "src" else parts[0]


def sources():
    found = [path for top in ("src", "arch", "formats") for path in ROOT.glob(f"{top}/**/*.[chS]")]
    assert found
    return sorted(found)


def included_by(path):
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.M):
        for folder in path.parent, ROOT / "src", ROOT:
            if (folder / name).is_file():
                yield (folder / name).resolve()
                break


def test_rooms_include_only_lower_rooms():
    assert [f"{path.relative_to(ROOT)} includes {header.relative_to(ROOT)}"
            for path in sources() for header in included_by(path)
            if room_of(header) != room_of(path)
            and LEVELS[room_of(header)] >= LEVELS[room_of(path)]] == []


def test_the_model_needs_no_library():
    libraries = re.compile(r"#\s*include\s*<(elfutils|libelf|gelf|dwarf|json|zstd|zlib|libunwind)")
    assert [path.name for path in sources()
            if LEVELS[room_of(path)] <= 1 and libraries.search(path.read_text())] == []


@pytest.mark.parametrize("secret", SECRETS)
def test_knowledge_stays_in_its_room(secret):
    pattern, rooms = SECRETS[secret]
    assert [f"{path.relative_to(ROOT)}: {match[0]}"
            for path in sources() if room_of(path) not in rooms
            for match in re.finditer(pattern, COMMENT_OR_LITERAL.sub(" ", path.read_text()))] == []
