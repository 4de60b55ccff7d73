"""Usage: python3 -m bench [TOPIC...]

A topic is a module of this directory, with a one-line docstring and a function `measure()`.
"""

import importlib
import sys
from pathlib import Path

from harness.sandbox import sandbox


def main(wanted: list[str]) -> None:
    topics = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    if not set(wanted) <= set(topics):
        sys.exit(f"{__doc__}\nTopics: {' '.join(topics)}")
    for topic in wanted or topics:
        module = importlib.import_module(f"bench.{topic}")
        print(f"{topic}: {(module.__doc__ or '').strip().splitlines()[0]}", flush=True)
        with sandbox(topic):
            module.measure()


main(sys.argv[1:])
