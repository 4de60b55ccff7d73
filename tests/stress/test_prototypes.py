"""Random prototypes under each compiler and level: a value is right, or it is unavailable."""

from collections import Counter

import pytest

from harness.prototypes import check_program

LEVELS = ["-O0", "-O2", "-O3 -flto", "-Os"]


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_wrong_value(compiler, level, version, rng, scale, tally):
    flags = [*level.split(), f"-gdwarf-{version}"]
    if compiler == "clang" and "-flto" in flags:
        flags.append("-fuse-ld=lld")
    first = rng.randrange(10**6) * 1000 + 100 * LEVELS.index(level) + 10 * version
    programs, functions = scale((1, 12), (5, 130))
    counts = Counter()
    for seed in range(first, first + programs):
        counts += check_program(2 * seed + (compiler == "gcc"), functions, compiler, flags)
    assert counts["right"]
    tally(f"{compiler} {' '.join(flags)}: {counts['functions']} functions, "
          f"{counts['right']} values right, {counts['unavailable']} unavailable, none wrong"
          + (f"; the compiler got {counts['miscompiled']} wrong" if counts["miscompiled"] else ""))
