"""Stock programs, stripped as Debian ships them."""

import os
import random
import shutil
from pathlib import Path

import pytest

from harness import attach, calls, info, patched_text, ptracer, run
from harness.redis import Redis


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_ls():
    Path("folder").mkdir()
    Path("folder/file").touch()
    shown = ptracer("run", "ls", "folder")
    assert shown.out == "file\n" and "opendir(" in shown.err
    assert len(calls(fn="readdir")) == 4  # two dots, the file, and the end


@needs("sqlite3")
def test_sqlite():
    query = "select 1 union select 2"
    done = ptracer("run", "-q", "-A", "sqlite3_prepare_v2@arg2/s", "-R", "sqlite3_step@retval/i32",
                   "sqlite3", ":memory:", query, env={"HOME": os.getcwd()})
    assert (done.out, done.err) == ("1\n2\n", "")
    assert calls(fn="sqlite3_prepare_v2")[-1].args == {"arg2": query}
    row, finished = 100, 101
    assert [call.ret for call in calls(fn="sqlite3_step")][-3:] == [row, row, finished]


def test_bash_through_pipes_subshells_and_execs():
    script = "for n in 1 2 3; do (cd /usr; echo $n) | /bin/cat; done; exit 3"
    done = ptracer("run", "-q", "-P", "echo_builtin", "-A", "chdir@arg1/s", "-A", "execve@arg1/s",
                   "bash", "-c", script, status=3)
    assert (done.out, done.err) == ("1\n2\n3\n", "")
    assert [call.args["arg1"] for call in calls(fn="chdir")] == ["/usr"] * 3
    assert [(call.args["arg1"], call.how) for call in calls(fn="execve")] == \
        [("/bin/cat", "unwind")] * 3
    assert len({call.enter["pid"] for call in calls(fn="echo_builtin")}) == 3


def test_every_function_of_bash():
    script = "f() { (($1)) && f $(($1 - 1)); echo -n $1; }; f 2; eval '(' 2>/dev/null; echo"
    done = ptracer("run", "-q", "-U", ".@plt", "-Z", 200, "bash", "-c", script)
    assert done.out == "012\n"
    assert len(calls(fn="echo_builtin")) == 4


@needs("xz")
def test_xz_with_threads():
    text = random.Random(1).randbytes(1 << 16).hex().encode()
    Path("data").write_bytes(text)
    ptracer("run", "-q", "-A", "lzma_block_header_encode", "xz", "-T3", "-0", "--block-size=16k",
            "data")
    assert run("xz", "-dc", "data.xz").out.encode() == text
    blocks = calls(fn="lzma_block_header_encode")
    assert len(blocks) == 8 and all(call.enter["tid"] != call.enter["pid"] for call in blocks)


@needs("redis-server")
def test_redis_one_question_after_another():
    with Redis() as redis:
        with attach(redis.pid, "-A", "processCommand@arg1/p"):
            assert redis.ask("SET colour red", "GET colour") == ["OK", "red"]
            ptracer("-p", redis.pid, "--session=stop")
            assert len(calls("ptracer.data.1", "processCommand")) == 2
            redis.ask("PING")
            ptracer("-p", redis.pid, "--session=start", "-U", "processCommand",
                    "-A", "lookupKeyRead@*(arg2+8)/s", "-T", "lookupKeyRead@if:retval == 0")
            redis.ask("MGET colour size")
        assert patched_text(redis.pid) == {} and redis.ask("PING") == ["PONG"]
    assert [list(call.args.values()) for call in calls("ptracer.data.2")] == [["size"]]
    assert [thread["tid"] for thread in info()["threads"]] == [redis.pid]
