"""The same entries in two identical processes, one under ptracer and one under gdb.

Three kinds of difference have an explanation, and any other fails the test:

  unfilled   DWARF names a slot in a frame that is not made yet. gdb shows what lies there.
  recovered  A clone does not get the argument. gdb works it out from the caller's frame.
  lost       DWARF has no location at the entry, so gdb has no value. The convention has one.
"""

import json
import os
import signal
from collections import Counter, defaultdict
from pathlib import Path

from harness import TESTS, Target, attach, build, calls, children_of, ptracer, run

PYTHON_TOUR = """
import ctypes, json, os, re, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
fork = ctypes.CDLL(None).fork
fork.restype = None
fork()
os.write(1, b"waiting\\n")
signal.sigwait([signal.SIGUSR1])
exec("class A:\\n def f(self, x=2.5): return [f'{x:.1f}{i}' for i in {1, 2**70 // 3}]\\nA().f()")
json.loads('{"a": [1, 2.5, "é"]}')
os._exit(0)
"""


def addresses_in(pid, pattern):
    """Where the functions of each name are. IFUNCs are left out: gdb would stop in the resolver."""
    rows = ptracer("list", "-p", pid, pattern).out.splitlines()
    names = ptracer("list", "--names", "-p", pid, pattern).out.splitlines()
    path = rows.pop(0).rstrip(":")
    start = next(int(line.split("-")[0], 16) for line in open(f"/proc/{pid}/maps") if path in line)
    bias = start if "DYN" in run("readelf", "-h", path).out else 0
    found = defaultdict(list)
    for name, row in zip(names, rows):
        if "[ifunc]" not in row:
            found[name].append(bias + int(row.split()[0], 16))
    return found


def agree(ours, theirs):
    if "members" in theirs:
        return all(agree(ours[key], part) for key, part in theirs["members"].items()
                   if part and ours[key] is not None)
    if "address" in theirs:
        if ours == hex(theirs["address"]) or (ours is None and not theirs["address"]):
            return True
        # Past the first byte that is not ASCII, the two spell text differently.
        known = [(a, b) for a, b in zip(ours or "", theirs["text"] or "")]
        known = known[:next((i for i, (_, b) in enumerate(known) if not b.isascii()), None)]
        return theirs["text"] is not None and bool(ours) == bool(theirs["text"]) and \
            all(a == b for a, b in known)
    if isinstance(ours, str) and "names" in theirs:
        return set(ours.split("|")) == set(theirs["names"])
    if isinstance(ours, str):  # the name of a constant of libc's, which the compiler can check
        headers = [f"-include{name}.h" for name in "errno fcntl locale stdio sys/mman".split()]
        return not run("gcc", "-D_GNU_SOURCE", *headers, "-fsyntax-only", "-xc", "-", status=None,
                       input=f"_Static_assert(({ours}) == {theirs['number']});").status
    return ours == theirs["number"]


def verdict(call, key, theirs):
    ours = call.args[key]
    if key in call.enter.get("unavailable", {}):
        return "neither" if not theirs else "unfilled" if theirs["unfilled"] else "recovered"
    if not theirs:
        return "lost"
    return "agree" if agree(ours, theirs) else "unfilled" if theirs["unfilled"] else "differ"


def compare(command, pattern, most, rng, tally):
    target = Target(*command, greets=False)
    assert [target.read_line(), target.read_line()] == ["waiting"] * 2
    [twin] = children_of(target.pid)
    addresses = addresses_in(twin, pattern)
    # With nothing injected, the two go on getting the same addresses.
    with attach(twin, "--no-inject", "-a", "-P", pattern) as tracer:
        os.kill(twin, signal.SIGUSR1)
        tracer.wait()
    first = {call.fn: call for call in reversed(calls()) if call.fn in addresses}
    names = sorted(name for name, call in first.items() if call.args)
    names = rng.sample(names, min(most, len(names)))
    Path("wanted.json").write_text(json.dumps({name: addresses[name] for name in names}))
    run("gdb", "-nx", "-batch", "-iex", "set auto-load off", "-p", target.pid,
        "-x", TESTS / "stress/gdb_arguments.py", timeout=600)

    counts, faults = Counter(), []
    seen = json.loads(Path("seen.json").read_text())
    for name, arguments in seen.items():
        for key in first[name].args.keys() & arguments.keys():
            counts[kind := verdict(first[name], key, arguments[key])] += 1
            if kind not in ("agree", "neither"):
                faults.append(f"{kind} {name}: {key} is {first[name].args[key]}, "
                              f"for gdb {arguments[key]}")
    tally(f"{pattern}: {len(seen)} functions, {dict(counts)}")
    print("\n".join(faults))
    assert not counts["differ"]
    return len(seen)


def test_glibc(rng, scale, tally):
    pattern, least = scale(("^_IO_@libc.so", 10), (".@libc.so", 200))
    assert compare([build("values/libc_tour.c")], pattern, 1000, rng, tally) >= least


def test_python(rng, scale, tally):
    pattern, least = scale(("^compiler_@python3.11d", 10), (".@python3.11d", 200))
    assert compare(["python3.11d", "-c", PYTHON_TOUR], pattern, 1000, rng, tally) >= least
