"""Debian's own servers under load: every request is counted once, and none fails."""

import os
import shutil
import signal
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import (attach, calls, children_of, has_ended, ordinary_user, patched_text, run, start,
                     tracer_of, wait_until)
from harness.commands import PATIENCE

POSTGRES = Path("/usr/lib/postgresql/15/bin")


def installed(program, *folders):
    path = shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not path:
        pytest.skip(f"{program} is not installed")
    return path


def exchange(path, request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(path)
        connection.sendall(request)
        return connection.recv(4096)


def check_let_go(master):
    for pid in master, *children_of(master):
        assert has_ended(pid) or (tracer_of(pid), patched_text(pid)) == (0, {})


NGINX_CONFIGURATION = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server { listen unix:nginx.sock; location / { return 200 "$pid $uri"; } }
}
"""


def fetch(number):
    """Returns the worker that answered."""
    reply = exchange("nginx.sock", b"GET /%d HTTP/1.0\r\n\r\n" % number)
    worker, uri = reply.split(b"\r\n\r\n")[1].split()
    assert reply.startswith(b"HTTP/1.1 200") and uri == b"/%d" % number
    return int(worker)


def test_nginx_across_reloads(engine):
    Path("nginx.conf").write_text(NGINX_CONFIGURATION)
    with open("log", "w") as log:
        master = start(installed("nginx", "/usr/sbin"), "-p", Path.cwd(), "-c", "nginx.conf",
                       "-e", "stderr", stderr=log, user=ordinary_user())
    wait_until(lambda: len(children_of(master.pid)) == 2, "the workers")
    served = []
    with attach(master.pid, engine, "--children", "-P", "ngx_http_process_request;ngx_init_cycle",
                user=ordinary_user()), ThreadPoolExecutor(4) as clients:
        for _ in range(3):
            old = set(children_of(master.pid))
            replies = clients.map(fetch, range(200))
            master.send_signal(signal.SIGHUP)
            served += replies
            wait_until(lambda: not old & set(children_of(master.pid)), "the old workers to end")
        served += clients.map(fetch, range(50))
    check_let_go(master.pid)
    fetch(0)
    master.send_signal(signal.SIGQUIT)
    assert (master.wait(PATIENCE), Path("log").read_text()) == (0, "")
    assert Counter(call.enter["pid"] for call in calls(fn="ngx_http_process_request")) == \
        Counter(served)
    assert [(call.enter["pid"], call.how) for call in calls(fn="ngx_init_cycle")] == \
        [(master.pid, "return")] * 3


def test_postgresql_and_its_backends(engine):
    def tool(name, *args, **options):
        return run(installed(name, POSTGRES), *args, user=ordinary_user(),
                   env={"PGHOST": str(Path.cwd()), "PGUSER": "tester", "PGDATABASE": "postgres"},
                   **options)

    tool("initdb", "--no-sync", "--no-locale", "--auth=trust", "--username=tester", "data")
    with open("log", "w") as log:
        postmaster = start(installed("postgres", POSTGRES), "-D", "data", "-F", "-h", "", "-k",
                           Path.cwd(), "-c", "shared_buffers=8MB", stderr=log, user=ordinary_user())
    try:
        wait_until(lambda: tool("pg_isready", status=None).status == 0, "PostgreSQL to start")
        tool("psql", "-Xc", "create table visit (client int)")
        Path("script").write_text("insert into visit values (:client_id)\n")
        with attach(postmaster.pid, engine, "--children", "-A", "pg_parse_query@arg1/s",
                    "-P", "int4div", user=ordinary_user()):
            tool("pgbench", "-n", "-f", "script", "-c", 4, "-j", 2, "-t", 100)
            tool("pgbench", "-n", "-f", "script", "-c", 4, "-j", 2, "-t", 5, "--connect")
            errors = tool("psql", "-XAt", input="select 1 / 0;\nselect 6 / 3;\n" * 2)
            assert errors.out == "2\n2\n" and errors.err.count("division by zero") == 2
        check_let_go(postmaster.pid)
        assert tool("psql", "-XAtc", "select count(*) from visit").out == "420\n"
    finally:
        postmaster.send_signal(signal.SIGINT)  # so that it removes its shared memory
        assert postmaster.wait(PATIENCE) == 0
    assert "terminated by" not in Path("log").read_text()
    queries = Counter(call.args["arg1"].strip() for call in calls(fn="pg_parse_query"))
    assert [queries[f"insert into visit values ({client})"] for client in range(4)] == [105] * 4
    assert [call.how for call in calls(fn="int4div")] == ["unwind", "return"] * 2


def test_threaded_redis_under_its_benchmark(engine):
    server = start(installed("redis-server"), "--port", 0, "--unixsocket", "redis.sock", "--save",
                   "", "--io-threads", 2, "--io-threads-do-reads", "yes", stdout=subprocess.DEVNULL)
    wait_until(lambda: run("redis-cli", "-s", "redis.sock", "ping", status=None).out == "PONG\n",
               "redis to start")
    with attach(server.pid, engine, "-P", "incrCommand;readQueryFromClient;rdbSave"):
        run("redis-benchmark", "-s", "redis.sock", "-n", 1500, "-c", 25, "-q", "incr", "visits")
        assert exchange("redis.sock", b"BGSAVE\r\n").startswith(b"+")
        wait_until(lambda: os.path.exists("dump.rdb") and not children_of(server.pid), "the dump")
    check_let_go(server.pid)
    assert exchange("redis.sock", b"GET visits\r\n") == b"$4\r\n1500\r\n"
    server.terminate()
    assert server.wait(PATIENCE) == 0
    found = calls()
    assert sum(call.fn == "incrCommand" and call.how == "return" for call in found) == 1500
    assert len({call.enter["tid"] for call in found if call.fn == "readQueryFromClient"}) == 2
    assert [call.enter["pid"] != server.pid for call in found if call.fn == "rdbSave"] == [True]
