"""Runs the C programs of tests/unit, which `make units` builds."""

import pytest

from harness import BUILD, TESTS, run


@pytest.mark.parametrize("name", sorted(path.stem for path in TESTS.glob("unit/*.c")))
def test_unit(name):
    run(BUILD / "unit" / name)
