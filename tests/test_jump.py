"""The jump engine: what takes a jump, and that it gives the trace that traps give."""

import os
import signal
from collections import Counter

import pytest

from harness import (Target, attach, build, build_text, calls, events, footprint, info, only,
                     ptracer, status_of, strict_json, wait_until)
from harness.examining import TRACED

JUMP = "--engine=jump"
STEP = ("-A", "proceed@arg1", "-R", "proceed@retval")


@pytest.fixture
def program():
    return build("situations/logged.c")


def probes_of(pid):
    status = strict_json(ptracer("-p", pid, "--status", "--json").out)
    return {probe["fn"]: probe for probe in status["probes"]}


def stops_during(target, request):
    """How often the target's main thread went to sleep, which each stop makes it do."""
    before = int(status_of(target.pid)["voluntary_ctxt_switches"])
    target.ask(request)
    return int(status_of(target.pid)["voluntary_ctxt_switches"]) - before


def check_steps(found, count):
    assert [(call.args["arg1"], call.ret) for call in found] == \
        [(number, number * 31 + 1) for number in range(count)]


@pytest.mark.parametrize("request_, function", [("calls", "proceed"), ("tails", "by_tail")])
def test_calls_take_no_stop(program, request_, function):
    with Target(program) as target:
        with attach(target, JUMP, "-A", f"{function}@arg1", "-R", f"{function}@retval"):
            assert stops_during(target, f"{request_} 3000") < 100
            assert probes_of(target.pid)[function]["engine"] == "jump"
    check_steps(calls(), 3000)
    assert {"fn": function, "module": program.name, "engine": "jump"} in info()["probes"]


def test_what_is_not_safe_falls_back_and_says_why():
    with Target(build("hazards/first_bytes.c"), "entered_within_five_bytes") as target:
        with attach(target, JUMP, *TRACED, "-T", "traced_leaf@backtrace"):
            target.ask()
            probes = probes_of(target.pid)
            text = ptracer("-p", target.pid, "--status").out
    inside = "leads into its first five bytes"
    reasons = {"looping": inside, "switching": inside, "shared": inside, "calling": inside,
               "computing": "computes addresses", "tiny": "shorter than a jump",
               "leaf": "backtrace"}
    stored = {probe["fn"]: probe for probe in info()["probes"]}
    for name, reason in reasons.items():
        for probe in probes[f"traced_{name}"], stored[f"traced_{name}"]:
            assert probe["engine"] == "trap" and reason in probe["reason"], probe
        assert reason in text and reason in ptracer("info").out
    for name in "cramped", "bare", "leaving":
        assert probes[f"traced_{name}"]["engine"] == "jump"


@pytest.mark.parametrize("argv", [["redis-server", "--version"], ["/usr/sbin/nginx", "-v"],
                                  ["python3.11d", "-S", "-V"]], ids=lambda argv: argv[0])
def test_nearly_every_function_of_real_programs_takes_the_jump(argv):
    ptracer("run", "-q", JUMP, "-P", ".", *argv)
    engines = Counter(probe["engine"] for probe in info()["probes"])
    assert engines["jump"] > 500 and engines["jump"] >= 0.97 * engines.total()
    assert calls()


SPECS = {
    "automatic": ["-a", "-P", "name_of;fill"],
    "members": ["-A", "name_of@node->next->name,node->weight,*node->next", "-R", "name_of@errno"],
    "read-at-return": ["-A", "fill@arg2", "-R", "fill@arg1/s",
                       "-R", "name_of@scale,node->next->name"],
    "bytes": ["-A", "name_of@node->name/b:flags", "--string-size", 3],
    "condition": ["-A", "name_of@flags", "-T", "name_of@if:node->weight < 0 && flags != 2"],
    "string-condition": ["-A", "name_of@flags", "-T", 'name_of@if:node->name != "first"'],
    "condition-at-exit": ["-A", "name_of@flags", "-T", 'name_of@if:flags && retval == "last"'],
    "filters": ["-P", "pass_values;name_of;fill;snprintf@plt", "-N", "name_of", "-D", 2],
}


@pytest.mark.parametrize("name", SPECS)
def test_both_engines_give_the_same_trace(program, name):
    traces = []
    with Target(program) as target:
        for engine in "trap", "jump":
            with attach(target, f"--engine={engine}", "-o", engine, *SPECS[name]):
                target.ask("values 30")
            traces.append([{key: value for key, value in event.items() if key not in ("ts", "dur")}
                           for event in events(engine)])
    assert traces[0] and traces[0] == traces[1]
    assert "jump" in {probe["engine"] for probe in info("jump")["probes"]}


@pytest.mark.parametrize("request_, function", [("calls", "proceed"), ("tails", "by_tail")])
def test_rejected_calls_do_not_reach_the_ring(program, request_, function):
    with Target(program) as target:
        with attach(target, JUMP, "-A", f"{function}@arg1", "-R", f"{function}@retval",
                    "-T", f"{function}@if:(arg1 & 0xffff) == 7"):
            target.ask(f"{request_} 200000")
            assert probes_of(target.pid)[function]["hits"] == 4
    assert [call.ret for call in calls()] == [(7 + (n << 16)) * 31 + 1 for n in range(4)]


def test_an_accepted_call_keeps_its_exit_when_a_tail_call_comes_back_rejected():
    """Before that, the rejected calls that it makes take the place of every mark."""
    program = build_text("back.c", """
        #define WHOLE __attribute__((noipa))
        volatile int total;
        int relay(int wanted, int depth);
        WHOLE int visit(int wanted, int depth) {
            total += wanted;
            if (depth)
                total += visit(0, depth - 1);
            return wanted ? relay(0, 0) : 7;
        }
        WHOLE int relay(int wanted, int depth) { return visit(wanted, depth); }
        int main(void) {
            for (int i = 0; i < 4; i++)
                total += visit(i, 20000) + visit(0, 0);
        }""", "-O2")
    ptracer("run", "-q", JUMP, "-A", "visit@arg1", "-R", "visit@retval/i32",
            "-T", "visit@if:arg1 != 0", program)
    assert [probe["engine"] for probe in info()["probes"]] == ["jump"]
    assert [(call.args["arg1"], call.ret) for call in calls()] == [(1, 7), (2, 7), (3, 7)]


def test_a_return_reads_through_arguments_at_any_depth(program):
    with Target(program) as target, attach(target, JUMP, "-R", "descend@*depth,retval"):
        assert stops_during(target, "deep 2") < 3
        target.ask("deep 200")
        assert probes_of(target.pid)["descend"]["engine"] == "jump"
    assert [(call.exit["args"]["*depth"], call.ret) for call in calls()] == \
        [(-depth, depth) for top in (2, 200) for depth in range(top, -1, -1)]


def test_times_agree_with_the_clock(program):
    with Target(program) as target, attach(target, JUMP, *STEP):
        bounds = [[int(word) for word in line.split()] for line in target.ask("timed 200")]
    slack = 200
    for call, (before, after) in zip(calls(), bounds, strict=True):
        assert before - slack <= call.enter["ts"] <= call.exit["ts"] <= after + slack


def test_a_spec_changes_with_no_call_missed(program):
    with Target(program) as target, attach(target, JUMP, *STEP, "-R", "outer"):
        target.ask("calls 5")
        ptracer("-p", target.pid, "-A", "proceed@arg2/s")
        target.ask("outer 5")
        ptracer("-p", target.pid, "-U", "proceed;outer")
        wait_until(lambda: str(program) not in footprint(target.pid)["text"], "the jumps to go")
        target.ask("calls 5")
    check_steps(calls(fn="proceed"), 10)
    assert [call.args.get("arg2") for call in calls(fn="proceed")] == [None] * 5 + ["some text"] * 5


def test_a_small_ring_loses_nothing_when_writers_wait(program):
    with Target(program) as target, attach(target, JUMP, "-b", "4k", *STEP):
        target.ask("calls 5000")
    check_steps(calls(), 5000)


@pytest.mark.parametrize("scheme", ["locking", "lockless"])
def test_a_stopped_tracer_costs_events_and_all_are_counted(program, scheme):
    with Target(program, under=["-q", JUMP, f"--scheme={scheme}", "-b", "16k", *STEP,
                                "-P", "outer"]) as target:
        tracer = target.process.pid
        os.kill(tracer, signal.SIGSTOP)
        wait_until(lambda: status_of(tracer)["State"].startswith("T"), "the tracer to stop")
        target.ask("outer 10000")
        os.kill(tracer, signal.SIGCONT)
        ptracer("-p", target.pid, "--status")
        target.ask("calls 10")
    trace = events()
    lost = sum(event["count"] for event in only(trace, "lost"))
    returns = sum(event["how"] == "return" for event in only(trace, "exit"))
    assert lost > 15000 and len(only(trace, "enter")) + returns + lost == 2 * 10011
    assert f"{lost:,}" in target.errors or str(lost) in target.errors
    assert [call.how for call in calls(fn="outer")] == ["cut"]
    steps = calls(fn="proceed")
    assert all(call.how == "cut" or call.ret == call.args["arg1"] * 31 + 1 for call in steps)
    assert [(call.args["arg1"], call.enter["depth"]) for call in steps[-10:]] == \
        [(number, 0) for number in range(10000, 10010)]


def test_threads_that_never_wait_account_for_every_call(program):
    with Target(program) as target:
        with attach(target, JUMP, "--scheme=lockless", "-b", "4k", *STEP, "-P", "burst"):
            target.ask("bursts 20000")
    trace = events()
    lost = sum(event["count"] for event in only(trace, "lost"))
    returns = sum(event["how"] == "return" for event in only(trace, "exit"))
    assert lost and len(only(trace, "enter")) + returns + lost == 2 * 4 * (20000 + 2000)
    assert all(call.how == "cut" or call.ret == call.args["arg1"] * 31
               for call in calls(fn="proceed"))


@pytest.mark.parametrize("blocked", [0, 1])
def test_wild_pointers_never_fault_the_target(program, blocked):
    with Target(program) as target, attach(target, JUMP, "-A", "proceed@arg1,arg2/s"):
        target.ask(f"wild {blocked}")
    assert [(call.args["arg2"], "unavailable" in call.enter, call.how) for call in calls()] == \
        [("here", False, "return"), (None, True, "return"), (None, True, "return"),
         (None, False, "return")] * 3


def test_a_page_is_forgotten_when_faults_are_blocked(program):
    with Target(program) as target, attach(target, JUMP, "-A", "proceed@arg2/s"):
        target.ask("stale")
    assert [call.args["arg2"] for call in calls()] == ["", None]


def test_a_handler_sees_the_programs_own_address(program):
    with Target(program) as target, attach(target, JUMP, "-P", "dawdle"):
        assert target.ask("sampled 40") == ["0"]
        assert probes_of(target.pid)["dawdle"]["engine"] == "jump"


def test_a_program_that_steps_itself_sees_only_its_own_instructions(program):
    with Target(program) as target:
        untraced = target.ask("step 4")
        with attach(target, JUMP, *STEP, "-P", "by_tail"):
            assert target.ask("step 4") == untraced
    assert [(call.args["arg1"], call.ret) for call in calls(fn="proceed")] == \
        [(number, number * 31 + 1) for number in range(8, 16)]


def test_a_label_taken_as_a_number_in_a_low_program():
    program = build_text("low.c", """
        int f(int);
        __asm__(".globl f; .type f, @function; f: xor %eax, %eax; 1: inc %eax; mov $1b, %ecx;"
                "dec %edi; jz 2f; jmp *%rcx; 2: ret; .size f, . - f");
        int main(void) { return f(5); }""", "-no-pie", "-fno-pie", "-Wl,-Ttext-segment=0x200000")
    ptracer("run", "-q", JUMP, "-P", "f", program, status=5)
    assert [probe["engine"] for probe in info()["probes"]] == ["trap"]


@pytest.mark.parametrize("seed", range(3))
def test_a_target_that_scribbles_on_its_ring(program, seed):
    with Target(program) as target:
        with attach(target, JUMP, "-b", "4k", *STEP, "-A", "proceed@arg2/s"):
            target.ask(f"scribble {seed}")
            ptracer("-p", target.pid, "--status")
            target.ask("calls 10")
    assert info()["lost"] > 0
    assert [call.args["arg1"] for call in calls()[-5:]] == list(range(6005, 6010))


@pytest.mark.parametrize("word", [0, 1, 3, 16], ids=["head", "limit", "frame", "tail"])
def test_a_ring_works_again_after_a_wild_number_in_its_header(program, word):
    with Target(program) as target, attach(target, JUMP, "-b", "4k", *STEP):
        for number in -256, -1, 1 << 40, 0:
            for request in f"overwrite {number << 8 | word}", "calls 10":
                target.ask(request)
                ptracer("-p", target.pid, "--status")
    assert [call.args["arg1"] for call in calls()] == list(range(40))


@pytest.mark.parametrize("then", ["wait", "detach", "exit"])
def test_discarded_jumps_are_told_of_and_come_back(program, then):
    with Target(program) as target, attach(target, JUMP, *STEP):
        target.ask("discard")
        if then == "wait":
            wait_until(lambda: str(program) in footprint(target.pid)["text"], "the jumps' return")
            assert stops_during(target, "calls 500") < 100
        elif then == "exit":
            target.finish()
    check_steps(calls(), 500 if then == "wait" else 0)
    assert "some calls may be missing" in ptracer("info").out


def test_events_outlast_a_killed_target(program):
    target = Target(program)
    tracer = attach(target, JUMP, *STEP)
    target.send("crash 1000")
    target.finish(-signal.SIGKILL)
    tracer.wait()
    check_steps(calls(), 1000)


@pytest.mark.parametrize("early", [False, True], ids=["while-traced", "before"])
def test_a_target_that_uses_gs_keeps_it(program, early):
    with Target(program) as target:
        if early:
            target.ask("use_gs 0")
        with attach(target, JUMP, *STEP):
            target.ask("use_gs 50")
            own = target.ask("gs")
            assert not early or "GS" in probes_of(target.pid)["proceed"]["reason"]
        assert target.ask("gs") == own
    check_steps(calls(), 50)


@pytest.mark.parametrize("killed", [False, True], ids=["detached", "killed-first"])
def test_nothing_is_left(program, killed):
    with Target(program) as target:
        before = footprint(target.pid)
        if killed:
            attach(target, JUMP, *STEP, "-P", "by_tail").kill()
            target.ask("tails 10")
        with attach(target, JUMP, *STEP, "-P", "by_tail"):
            target.ask("tails 100")
        assert footprint(target.pid) == before and target.ask("gs") == ["0"]


def test_each_of_many_threads_has_a_ring(program):
    with Target(program) as target, attach(target, JUMP, *STEP):
        target.ask("crowd 300")
        target.ask("crowd 300")
    found = calls()
    assert sorted(call.args["arg1"] for call in found) == sorted(2 * list(range(300)))
    assert len({call.enter["tid"] for call in found}) == 600


@pytest.mark.parametrize("order", ["park attach resume detach", "attach park resume detach",
                                   "attach park detach resume"])
def test_a_signal_frame_within_the_first_five_bytes(program, order):
    with Target(program) as target:
        for action in order.split():
            if action == "attach":
                tracer = attach(target, JUMP, "-R", "load@retval")
            elif action == "detach":
                tracer.detach()
            else:
                target.ask(f"{action} 3")
    assert [call.ret for call in calls()] == \
        {"park attach resume detach": [1, 2, 3], "attach park resume detach": [1, 1, 2, 3],
         "attach park detach resume": [None]}[order]


@pytest.mark.parametrize("options, message", [
    (["--scheme=lockless"], "--engine=jump"), (["-b", "1M"], "--engine=jump"),
    ([JUMP, "--no-inject"], "--no-inject"), ([JUMP, "-b", "64G"], "at most")])
def test_options_that_do_not_fit(options, message):
    assert message in ptracer("run", *options, "true", status=2).err
