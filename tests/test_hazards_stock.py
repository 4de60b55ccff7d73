"""Stock programs with exceptions, signals, threads and JITs of their own say the same traced."""

import json
import shutil

import pytest

from harness import calls, ptracer, run

BASH = """
trap 'echo caught' USR1
count() { return $1; }
for i in 1 2 3; do (count $i); echo $? $(echo $i | tr 1-3 a-c); kill -USR1 $$; done
eval 'echo $((1 / 0))' 2>/dev/null || echo failed
sleep 5 & kill $!; wait $!; echo $?
"""
PERL = """
$SIG{ALRM} = sub { die "late\\n" };
for my $n (1 .. 5) { eval { my @s = sort { die "$n\\n" } 1, 2 }; print $@ }
eval { kill ALRM => $$; sleep 5 }; print $@;
print fork() ? wait > 0 && "parent\\n" : "child\\n";
"""
PYTHON = """
import os, subprocess, threading, zlib
sums = []
threads = [threading.Thread(target=lambda n=n: sums.append(zlib.crc32(bytes(n << 16))))
           for n in range(1, 7)]
[thread.start() for thread in threads]
print(subprocess.run(["echo", "child"], capture_output=True).stdout)
[thread.join() for thread in threads]
print(sorted(sums))
"""
NODE = """
let sum = 0;
for (let i = 0; i < 3000; i++) sum += Math.tanh(i / 1000) + (i % 7 ? 0 : Math.sin(i));
try { (function deeper() { deeper(); })(); } catch (error) { console.log(error.name); }
require("fs").promises.stat("/").then((stat) => console.log(stat.isDirectory(), sum));
"""

# The command, what to trace, and a function whose calls can be counted from the script.
PROGRAMS = {
    "bash": (["bash", "-c", BASH], ["-P", "^execute_|^run_|_builtin$|jump", "-P", "fork;kill"],
             ("kill", 4)),
    "perl": (["perl", "-e", PERL], ["-P", "^Perl_(pp_|die|sortsv|call_sv|runops)", "-P", "fork"],
             ("fork", 1)),
    "python": (["/usr/bin/python3", "-c", PYTHON], ["-P", "crc32@libz;pthread_create;vfork"],
               ("crc32", 6)),
    "node": (["node", "-e", NODE], ["-P", "tanh;pthread_create;mprotect"], None),
    "xz": (["sh", "-c", "seq 60000 | xz -0 -T3 --block-size=100k | cksum"],
           ["-P", "^lzma_@liblzma", "-P", "pthread_create"], ("lzma_block_header_encode", 4)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_same_output(name, engine):
    command, spec, counted = PROGRAMS[name]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    assert ptracer("run", "-q", engine, *spec, "--", *command).out == run(*command).out
    assert calls()
    if counted:
        rows = json.loads(ptracer("report", "--format=json").out)
        assert sum(row["calls"] for row in rows if row["fn"] == counted[0]) == counted[1]
