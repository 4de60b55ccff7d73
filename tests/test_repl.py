"""The prompt, on a real terminal and reading a script."""

import re
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from harness import (PTRACER, Target, Tracer, attach, build, build_text, calls, patched_text,
                     ptracer, start_ptracer, status_of, tracer_of, wait_until)
from harness.commands import PATIENCE
from harness.procfs import states_of
from harness.terminal import Terminal

ENTER, CTRL_C, CTRL_D, CTRL_U, CTRL_Z, UP = "\r", "\x03", "\x04", "\x15", "\x1a", "\x1b[A"


@pytest.fixture
def shop():
    with Target(build("shop.c")) as target:
        yield target


def prompt(target, *options, **settings):
    terminal = Terminal(PTRACER, "-p", target.pid, *options, **settings)
    terminal.expect(rf"{target.pid} ptracer.data.1 recording>")
    return terminal


def enter(terminal, line, then=r"\w+>"):
    """Gives what the command printed."""
    terminal.type(line + ENTER)
    screen = terminal.expect(rf"> {re.escape(line)}\n(?:.*\n)*.*{then}")
    return screen.rpartition(f"> {line}\n")[2].rpartition("\n")[0]


def script(target, text, *options, **settings):
    return ptracer("-p", target.pid, "-i", *options, input=text, **settings)


def test_a_days_work(shop):
    terminal = prompt(shop)
    enter(terminal, "args serve_order@order->number")
    shop.ask(3)
    terminal.expect(r"serve_order\(.*2\)(.*\n)+.*>")
    assert re.search(r"3 +trap +serve_order@shop", enter(terminal, "probes"))
    enter(terminal, "pause", "ptracer.data.1 paused>")
    shop.ask(2)
    enter(terminal, "resume", "recording>")
    enter(terminal, "toggle", "ptracer.data stopped>")
    assert enter(terminal, "replay").count("serve_order(") == 3
    enter(terminal, "start", "ptracer.data.2 recording>")
    assert re.findall(r"(\S+) +(\d+) +0  (\S+)", enter(terminal, "sessions")) == [
        ("finished", "7", "ptracer.data.1"), ("recording", "0", "ptracer.data.2")]
    assert "serve_order" in enter(terminal, "report ptracer.data.1")
    assert "did you mean 'serve_order'" in enter(terminal, "trace serve_ordre")
    enter(terminal, "drop serve_order")
    assert patched_text(shop.pid).get(str(build("shop.c"))) is None
    terminal.type(CTRL_D)
    terminal.expect(r"\[exit 0]")
    assert (tracer_of(shop.pid), patched_text(shop.pid)) == (0, {})


def test_completion(shop):
    terminal = prompt(shop)
    for keys, line in [
        ("trig\tpric\t@backt\t", "trigger price_of@backtrace"),
        ("args serve_o\t@q\t,o\t->p\t", "args serve_order@quantity,order->product"),
        ("trigger serve_order@if:dur > 1ms && order->n\t",
         "trigger serve_order@if:dur > 1ms && order->number"),
        ("-q --sess\tro\t-A pric\t", "-q --session=rotate -A price_of"),
        ("help sn\t", "help snapshot"),
        ("replay p\t", "replay ptracer.data.1"),
    ]:
        terminal.type(CTRL_U + keys)
        terminal.expect("> " + re.escape(line))
    terminal.type(CTRL_U + "trace serve_\t")
    terminal.expect(r"\nserve_nobody +serve_order\n.*> trace serve_")


@pytest.mark.parametrize("typed", ["help é", "help " + "long_" * 14 + "line"])
def test_events_scroll_above_the_line_until_ctrl_c(shop, typed):
    """The long line has no blank where it may wrap, since libedit would draw a newline for it."""
    terminal = prompt(shop, "-i", "-A", "serve_order@order->number", columns=60)
    shop.send(-1)
    for key in typed:
        terminal.type(key)
    terminal.expect(rf"serve_order\(.*\n.*> {typed}")
    terminal.type(CTRL_C)
    screen = terminal.expect(rf"The view is off.*\n.*> {typed}")
    assert screen.count("recording>") == 1, "a piece of the prompt was left among the events"
    numbers = [int(number) for number in re.findall(r"serve_order\(\D*(\d+)\)", screen)]
    assert numbers == list(range(numbers[0], numbers[-1] + 1)), "an event was overwritten"
    terminal.type(CTRL_C)
    terminal.expect(r"\^C\n.*recording>")
    shop.ask(0)
    shop.answer()
    terminal.type("quit" + ENTER)
    terminal.expect(r"\[exit 0]")
    assert len(calls()) > numbers[-1]


@pytest.mark.parametrize("is_lost", [False, True], ids=["kept", "lost"])
def test_ctrl_c_comes_between_the_news_of_a_key_and_its_reading(shop, is_lost):
    """A terminal that flushes can even poll as readable when no key was pressed."""
    with attach(shop, "-P", "serve_order"):
        terminal = Terminal("sh", "-c", f"echo $$ > pid; exec {PTRACER} -p {shop.pid}")
        terminal.expect("recording>")
        terminal.type("a")
        terminal.expect("> a")
        pid = int(Path("pid").read_text())
        holder = attach(pid, "-o", "holder", "-P", "read@libc")
        holder.send_signal(signal.SIGSTOP)
        wait_until(lambda: states_of(holder.pid) == {"T"}, "the holder to stop")
        terminal.type("b")
        wait_until(lambda: states_of(pid) == {"t"}, "the prompt to come to its read")
        with open(f"/proc/{pid}/fd/0", "rb") as keys:
            if is_lost:
                assert select.select([keys], [], [], PATIENCE)[0]
                termios.tcflush(keys, termios.TCIFLUSH)
        terminal.type(CTRL_C)
        wait_until(lambda: int(status_of(pid)["ShdPnd"], 16), "the signal")
        holder.send_signal(signal.SIGCONT)
        terminal.expect(r"The view is off.*\n.*> a" + ("" if is_lost else "b"))
        holder.detach()


def test_a_client_follows_the_state_and_leaves_the_tracer(shop):
    with attach(shop, "-P", "serve_order") as tracer:
        terminal = prompt(shop)
        terminal.type("half")
        ptracer("-p", shop.pid, "--trace=off")
        terminal.expect(r"view.\n\d+ ptracer.data.1 paused> half")
        terminal.resize(70)
        terminal.type(CTRL_U)
        enter(terminal, "help wait")
        terminal.type("quit" + ENTER)
        terminal.expect(r"\[exit 0]")
        assert tracer_of(shop.pid) == tracer.pid

        again = Terminal(PTRACER, "-p", shop.pid)
        again.expect("paused>")
        again.type(UP + UP)
        again.expect("> help wait")
    again.expect(r"the tracer of \d+ has ended\n\[exit 0]")
    assert Path(".ptracer_history").stat().st_mode & 0o77 == 0


def test_ctrl_z_does_not_freeze_the_target(shop):
    terminal = prompt(shop, "-iq", "-P", "serve_order")
    terminal.type("half")
    terminal.expect("half")
    terminal.type(CTRL_Z)
    terminal.expect(r"view.\nptracer: not stopping.*\n.*recording> half")
    shop.ask(1)


def test_a_client_can_be_suspended_and_goes_on_with_its_line(shop):
    with attach(shop, "-P", "serve_order"):
        terminal = Terminal("bash", "--norc")
        for keys, shown in [(f"{PTRACER} -p {shop.pid}{ENTER}", "recording>"), ("sessi", "> sessi"),
                            (CTRL_Z, r"Stopped.*\n.*[$#]"), ("fg" + ENTER, "recording> sessi"),
                            ("\t", "recording> sessions")]:
            terminal.type(keys)
            terminal.expect(shown)


def test_sigterm_ends_the_prompt_and_restores_the_terminal(shop):
    terminal = Terminal("sh", "-c", f'a=$(stty -g); {PTRACER} -p {shop.pid}; [ $a = $(stty -g) ]')
    terminal.expect("recording>")
    Tracer(tracer_of(shop.pid)).detach()
    terminal.expect(r"\[exit 0]")


def test_a_script_as_a_client(shop):
    with attach(shop, "-P", "price_of"):
        script(shop, "\ufeff# two at once\r\n\r\nuse big\r\n  args 'serve_order@quantity'\r\n"
                     "trigger serve_order@if:order->number > 1")
        shop.ask(3)
        done = script(shop, "use big\nstop\nexport --format=json\nuse\nprobes\nuse new\ndetach\nx")
        assert tracer_of(shop.pid) == 0
    assert done.out.count('"ev":"enter"') == 1 and "price_of@shop" in done.out
    assert [call.args for call in calls("big")] == [{"quantity": 2}]


def test_probes_shows_what_is_pending_in_its_own_base(shop):
    with attach(shop, "-P", "price_of", "--pending", "-P", "not_yet"):
        first = script(shop, "probes").out.splitlines()
        other = script(shop, "use other\ntrace price_of\nprobes").out
    assert first[-1].split() == ["pending", "not_yet"] and "not_yet" not in other


@pytest.mark.parametrize("line, message", [
    ("repaly", "did you mean 'replay'?"), ("s", "could be any of status, start"),
    ("args", "args needs PATTERN"), ("stop now", "takes nothing"), ("wait 5", "is not a time"),
    ("-P 'f", "never closed"), ("args price_of@arg1/z", "expected a format"),
    ("\0", "UTF-8"), pytest.param("x" * (2 << 20), "limited to", id="endless")])
def test_a_script_stops_at_its_first_failure(shop, line, message):
    failed = script(shop, f"trace price_of\n{line}\nrotate\n", status=2)
    assert message in failed.err
    assert tracer_of(shop.pid) == 0 and not Path("ptracer.data.2").exists()


def test_a_script_can_wait_for_the_end_and_then_read(shop):
    reader = start_ptracer("-p", shop.pid, "-i", "-P", "price_of", stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE)
    reader.stdin.write(b"rotate\nsessions\nwait\nreplay\n")
    reader.stdin.flush()
    wait_until(Path("ptracer.data.2").exists, "the script to begin")
    assert b"STATE" in reader.stdout.readline()
    shop.ask(2)
    shop.finish()
    assert reader.communicate(timeout=30)[0].count(b"price_of(") == 2


def test_every_command_has_help(shop):
    with attach(shop, "-P", "price_of"):
        names = re.findall(r"^  (\w+)", script(shop, "help").out, re.M)
        text = script(shop, "".join(f"help {name}\n" for name in names)).out
    assert len(names) > 30
    for name in names:
        assert re.search(rf"^(Usage: ptracer )?{name}\b", text, re.M), name


def test_probes_and_status_show_what_was_missed():
    source = r"""
    #include "target.h"
    __asm__(".text; .globl odd; .type odd, @function; odd: .byte 0x06; ret; .size odd, 2");
    int main(void) { while (next_request()) continue; }"""
    with Target(build_text("odd.c", source)) as target, attach(target, "-P", "odd"):
        _, listed, *status = script(target, "probes\nstatus").out.splitlines()
    assert re.fullmatch(r" +missed +odd@odd: .+", listed)
    assert status[-1] == "  missed: " + listed.split(maxsplit=1)[1]


def test_probes_come_busiest_first_and_can_be_picked(shop):
    with attach(shop, "-P", "serve_nobody;serve_order;price_of"):
        shop.ask(2)
        whole = script(shop, "probes").out.splitlines()[1:]
        picked = script(shop, "probes ob").out.splitlines()[1:]
    assert [line.split() for line in whole] == [
        ["2", "trap", "price_of@shop"], ["2", "trap", "serve_order@shop"],
        ["0", "trap", "serve_nobody@shop"]]
    assert picked == whole[2:]


def test_the_view_goes_on_and_off_and_only_probes_complete_a_drop(shop):
    terminal = prompt(shop, "-i", "-q", "-A", "serve_order@order->number")
    enter(terminal, "view on")
    shop.ask(1)
    terminal.expect(r"number=0\)(.*\n)+.*>")
    enter(terminal, "view off")
    shop.ask(1)
    terminal.type("drop serve_\t")
    assert "number=1" not in terminal.expect("> drop serve_order")
