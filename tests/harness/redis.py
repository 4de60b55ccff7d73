"""A redis server of the test's own, on a unix socket in the current directory."""

import os
import subprocess

from .commands import PATIENCE, run, start, wait_until


class Redis:
    def __init__(self, *options: object, socket: str = "redis.sock") -> None:
        self.socket = socket
        self.process = start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                             *options, stdout=subprocess.DEVNULL)
        self.pid = self.process.pid
        wait_until(lambda: os.path.exists(socket) and self._answers(), "redis to listen")

    def _answers(self) -> bool:
        return run("redis-cli", "-s", self.socket, "PING", status=None).out == "PONG\n"

    def ask(self, *commands: str) -> list[str]:
        return [run("redis-cli", "-s", self.socket, *command.split()).out.strip()
                for command in commands]

    def __enter__(self) -> "Redis":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0 or failure
