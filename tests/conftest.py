"""Every test runs in a sandbox of its own; stress tests also get a size and a seed."""

import random
import re
from collections import defaultdict

import pytest

pytest.register_assert_rewrite("harness")

from harness.examining import ENGINES, WAYS, engine_options  # noqa: E402
from harness.sandbox import sandbox  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the stress tests at full length")
    parser.addoption("--seed", type=int, default=1, help="seed of the tests' random choices")
    parser.addoption("--thin", type=int, default=1, metavar="N",
                     help="run every Nth of each test's cases, and at least one")


def pytest_collection_modifyitems(config, items):
    """Tests start at different cases, so that each engine and each way gets its share."""
    cases = defaultdict(list)
    for item in items:
        cases[item.function].append(item)
    items.clear()
    for number, (test, own) in enumerate(cases.items()):
        stride = 1 if test.__name__ == "test_unit" else min(config.getoption("--thin"), len(own))
        items += own[number % stride::stride]


@pytest.fixture(autouse=True)
def tmp_path(request):
    """The test's current directory. Unlike pytest's own, an ordinary user can reach it."""
    with sandbox(re.sub(r"\W+", "_", request.node.name)) as path:
        yield path


@pytest.fixture(params=WAYS, ids=str)
def way(request):
    """Launched and attached, under each engine."""
    return request.param


@pytest.fixture(params=ENGINES)
def engine(request):
    """The option that picks each engine."""
    return engine_options(request.param)[0]


@pytest.fixture
def rng(request):
    return random.Random(request.config.getoption("--seed"))


@pytest.fixture
def scale(request):
    """scale(short, full) is `full` under `make stress`, and `short` in the ordinary suite."""
    return lambda short, full: full if request.config.getoption("--full") else short


@pytest.fixture
def tally(record_property):
    """tally(text) prints a line at the end of the run."""
    return lambda text: record_property("tally", text)


def pytest_terminal_summary(terminalreporter):
    for outcome in "passed", "failed":
        for report in terminalreporter.getreports(outcome):
            for key, text in report.user_properties:
                if key == "tally":
                    terminalreporter.write_line(text)
