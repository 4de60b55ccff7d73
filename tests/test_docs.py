"""The commands in the README and under docs/ work, and print what the pages show.

Each section with console blocks is typed into a shell of its own. A command must succeed, unless
`echo $?` comes next. Where the page shows output, it must be the whole output, but for times,
thread ids and addresses; `...` stands for any text, or alone on a line for any lines.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import PTRACER, ROOT, build, children_of, ptracer, run
from harness.redis import Redis
from harness.commands import in_namespaces

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
VARYING = [(r"\d+\.\d{3} +[um]?s\b", "TIME"), (r"0x[0-9a-f]{8,}", "ADDRESS"), (r"[ \t]+", " "),
           (r"(?m)^ | $", ""), (r"(?m)(^|TIME )\d+ \|", r"\1TID |"),
           (r"(TIME TIME|NSpid:) \d+ ", r"\1 TID ")]


def sections():
    for page in PAGES:
        for section in re.split(r"^(?=##+ )", page.read_text(), flags=re.M):
            blocks = "".join(re.findall(r"^```console\n(.*?)^```", section, re.M | re.S))
            steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", blocks, re.M)
            title = section.partition("\n")[0].strip("# ")
            if blocks:
                yield pytest.param(title, steps, id=f"{page.stem}: {title}")


def steady(text):
    for pattern, replacement in VARYING:
        text = re.sub(pattern, replacement, text)
    return text


def shows(shown, printed):
    pattern = "".join(r"(?:.*\n)*" if line == "..." else
                      ".*".join(map(re.escape, line.split("..."))) + "\n"
                      for line in steady(shown).splitlines())
    return bool(re.fullmatch(pattern, steady(printed)))


def provide(name, script):
    Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bin", name).chmod(0o755)


def wrap(name, before=(), after=()):
    provide(name, f'exec {shlex.join([*before, shutil.which(name), *after])} "$@"')


def provide_redis(contained):
    """The page's commands reach this server, and never one that the machine already runs."""
    if contained:
        wrap("redis-server", before=in_namespaces("--pid", "--net", "--fork", "--mount-proc"))
    redis = Redis()
    [pid] = children_of(redis.pid) if contained else [redis.pid]
    provide("pidof", f"echo {pid}")
    wrap("redis-cli", after=["-s", redis.socket])


@pytest.mark.parametrize("title, steps", sections())
def test_a_section(title, steps, monkeypatch):
    os.mkdir("bin")
    monkeypatch.setenv("PATH", os.path.abspath("bin"), prepend=os.pathsep)
    Path("bin/ptracer").symlink_to(PTRACER)
    shutil.copytree(ROOT / "examples", "examples")
    commands = [command for command, _ in steps]
    provide("pidof", "exit 1")
    if any("redis" in command for command in commands):
        provide_redis(contained="container" in title)
    script = "".join(f"{{ {command}\n}} >printed.{number} 2>&1\n"
                     "status=$?; echo $status; (exit $status)\n"
                     for number, command in enumerate(commands))
    statuses = run("sh", "-c", script, status=None, env={"LC_ALL": "C"})
    assert steps and len(statuses.out.split()) == len(steps), statuses.err
    for number, (command, shown) in enumerate(steps):
        printed = Path(f"printed.{number}").read_text()
        if commands[number + 1:number + 2] != ["echo $?"]:
            assert statuses.out.split()[number] == "0", f"$ {command}\n{printed}"
        assert not shown or shows(shown, printed), f"$ {command}\n{printed}\nand not:\n{shown}"


def test_only_what_varies_may_differ():
    shown = "  1.000 us  7 | f(p=0x7ffc56c80b50, s=\"...c\") = 3;\n...\n"
    printed = "12.345 ms 4242 | f(p=0x55e0d97adc40, s=\"abc\") = 3;\nmore\n"
    assert shows(shown, printed)
    for wrong in printed.replace("= 3", "= 4"), printed.replace("bc", "b"), "first\n" + printed:
        assert not shows(shown, wrong)


def test_the_commands_for_those_who_come_from_other_tracers():
    Path("shop").symlink_to(build(ROOT / "examples/shop.c"))
    rows = re.findall(r"\| `ptracer (.*?)` \|$", (ROOT / "docs/recipes.md").read_text(), re.M)
    assert len(rows) >= 8
    for row in rows:
        result = ptracer(*shlex.split(row))
        assert "-q" in row or re.search("getenv|look_up", result.out + result.err), row


def test_the_links_lead_somewhere():
    links = [page.parent / link for page in PAGES
             for link in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []
