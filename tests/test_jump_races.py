"""What a program can do just as the jump engine counts on something else."""

import os
import signal
from contextlib import contextmanager

import pytest

from harness import (Target, attach, build, build_text, calls, children_of, info, ordinary_user,
                     patched_text, ptracer, status_of, threads_of, wait_until)

JUMP = "--engine=jump"
MEASURE = ("-A", "measure@arg1,arg2,arg3/s", "-R", "measure@retval")


def check_measures():
    found = calls()
    assert all(call.args["arg3"] == "four" for call in found)
    for worker in 0, 1:
        own = [call for call in found if call.args["arg1"] == worker]
        first = own[0].args["arg2"]
        assert [call.args["arg2"] for call in own] == list(range(first, first + len(own)))
        assert all(call.ret == worker + call.args["arg2"] + 4 for call in own[:-1])


def test_rings_are_taken_from_threads_in_the_middle_of_taps():
    with Target(build("situations/filtering.c")) as target:
        with attach(target, JUMP, *MEASURE, "-T", 'measure@if:arg3 != "four"'):
            for _ in range(30):
                target.ask("in vain")
    assert [probe["engine"] for probe in info()["probes"]] == ["jump"]


@pytest.mark.parametrize("user", [None, ordinary_user()], ids=["self", "ordinary"])
@pytest.mark.parametrize("how", ["by its number", "by a library"])
def test_a_filter_comes_over_every_thread(how, user):
    with Target(build("situations/filtering.c"), user=user) as target:
        tracer = attach(target, JUMP, "-b", "4k", *MEASURE, user=user)
        target.ask(how)
    tracer.wait()
    check_measures()
    assert "seccomp" in info()["probes"][0]["reason"]


@contextmanager
def stopped(tracer):
    os.kill(tracer.pid, signal.SIGSTOP)
    wait_until(lambda: all(status_of(tid)["State"][0] == "T" for tid in threads_of(tracer.pid)),
               "the tracer to stop")
    yield
    os.kill(tracer.pid, signal.SIGCONT)


def stops_in(pid):
    return sum(status_of(tid)["State"][0] == "t" for tid in threads_of(pid))


@pytest.mark.parametrize("order", [0, 1])
def test_a_child_keeps_a_library_that_its_parent_has_unloaded(order, engine):
    """In one of the two orders, the tracer hears of the fork last."""
    library = build("situations/plugin.c", "-shared", "-fPIC", "-DNAME=traced_alpha",
                    "-DADDEND=100", "-DPADDING=1")
    with Target(build("situations/unloading.c"), library, order) as target:
        with attach(target, engine, "-A", "traced_.*@*@arg1", "-R", "traced_.*@*@retval") as tracer:
            target.ask("use")
            with stopped(tracer):
                for count, request in enumerate(["fork", "unload"], 1):
                    target.ask(request)
                    wait_until(lambda: stops_in(target.pid) == count, f"the stop at the {request}")
            target.ask("use in child")
        child, = children_of(target.pid)
        assert patched_text(child) == {}
        target.ask("use in child")
    assert [(call.fn, call.ret) for call in calls() if call.enter["pid"] == child] == \
        [pair for x in range(10) for pair in [("traced_alpha", x + 100), ("traced_tail", 2 * x)]]


def test_a_return_reads_through_its_own_entry_on_any_thread():
    """Each pair of letters is a call: who enters it, and who leaves it."""
    steps = "mm wm mw wm ww mw mM wm wW mw mW wm mm".split()
    with Target(build("situations/fibers.c")) as target:
        with attach(target, JUMP, "-R", "deliver@*into"):
            target.ask("".join(steps))
    assert [probe["engine"] for probe in info()["probes"]] == ["jump"]
    assert [call.exit["args"]["*into"] if call.how == "return" else None for call in calls()] == \
        [number if pair.islower() else None for number, pair in enumerate(steps)]


@pytest.mark.parametrize("meanwhile", ["", "change", "remove", "fork"])
def test_a_handler_leaves_a_fiber_asleep_in_a_stub(meanwhile):
    with Target(build("situations/fibers.c")) as target:
        tracer = attach(target, JUMP, "-T", "dawdle@if:arg1 == 0")
        target.ask("preempt")
        if meanwhile == "change":
            ptracer("-p", target.pid, "-R", "dawdle@retval")
        elif meanwhile == "remove":
            ptracer("-p", target.pid, "-U", "dawdle", "-P", "deliver")
        elif meanwhile == "fork":
            target.ask("fork")
        tracer.detach()
        target.ask("resume")


def test_a_handler_steps_over_a_fault_from_before_the_attach():
    program = build_text("skipping.c", """
        #include "target.h"
        #include <signal.h>
        #include <ucontext.h>
        int peek(int *);
        __asm__(".globl peek; .type peek, @function; peek: mov (%rdi), %eax; mov $7, %eax;"
                "add $0, %eax; add $0, %eax; ret; .size peek, . - peek");
        static void skip(int number, siginfo_t *info, void *context) {
            REQUIRE(number == info->si_signo && next_request());
            ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
        }
        int main(void) {
            struct sigaction action = {.sa_sigaction = skip, .sa_flags = SA_SIGINFO | SA_RESETHAND};
            sigaction(SIGSEGV, &action, NULL);
            REQUIRE(peek(NULL) == 7);
            return next_request();
        }""")
    with Target(program) as target, attach(target, JUMP, "-P", "peek"):
        target.ask()
    assert "signal handler" in info()["probes"][0]["reason"]
