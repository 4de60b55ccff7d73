"""Tab in real bash and zsh."""

import shutil
from pathlib import Path
from re import escape

import pytest

from harness import PTRACER, ROOT, Target, build, ptracer
from harness.terminal import Terminal

SHELLS = {
    "bash": (["--norc"], f". {ROOT}/completion/ptracer"),
    "zsh": (["-f"], f"fpath=({ROOT}/completion $fpath); autoload compinit; compinit -uD"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(shell):
    options, setup = SHELLS[shell]
    Path("bin").mkdir()
    Path("bin/ptracer").symlink_to(PTRACER)
    shutil.copy(build("shop.c"), "shop")
    ptracer("run", "-q", "-o", "kept", "-P", "price_of", "./shop", input="1\n")
    Path("kept.txt").touch()
    terminal = Terminal(shell, *options)
    terminal.type(f"{setup}; PATH=$PWD/bin:$PATH; PS1='ready''> '\r")
    terminal.expect("ready>")
    with Target("./shop") as target:
        for keys, line in [
            ("repl\t", "replay"),
            ("run --no-libc\t--engine=j\t./sh\t", "run --no-libcall --engine=jump ./shop"),
            ("run --demangle f\t", "run --demangle full"),
            (f"-p {target.pid} -A price_\t@arg1", f"-p {target.pid} -A price_of@arg1"),
            (f"--pid={target.pid} --patch=serve_o\t", f"--pid={target.pid} --patch=serve_order"),
            (f"-p {target.pid} -P 'main;price_\t", f"-p {target.pid} -P 'main;price_of"),
            ("run -F price_ ./shop" + "\x02" * 7 + "\t", "run -F price_of ./shop"),
            ("run -qo x -aP price_ ./shop" + "\x02" * 7 + "\t", "run -qo x -aP price_of ./shop"),
            ("hel\texp\t", "help export"),
            ("report --diff ke\t", "report --diff kept.1"),
            ("report -s calls,se\t", "report -s calls,self"),
            ("replay --output-fields=+ela\t", "replay --output-fields=+elapsed"),
            ("list shop price_\t", "list shop price_of"),
            ("report ke\t", "report kept.1"),
            ("export --format=chr\t", "export --format=chrome"),
            ("replay kept.1 -F pri\t", "replay kept.1 -F price_of"),
        ]:
            terminal.type(f"\x05\x15ptracer {keys}")
            terminal.expect(f"ready> ptracer {escape(line)}[/']?")
        # Other ids can start the same way, and then they are all listed.
        terminal.type(f"\x15ptracer -p 1,{target.pid // 10}\t\t\t")
        terminal.expect(rf"(?s:ptracer -p 1,.*\b{target.pid}\b.*)")
