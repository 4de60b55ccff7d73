"""A program on a pseudo-terminal, with tmux to say what the screen shows."""

import re
import shlex
from pathlib import Path

from .commands import run, wait_until


class Terminal:
    """Its home is the current directory. The program's exit status appears as "[exit N]"."""

    def __init__(self, *argv: object, columns: int = 100) -> None:
        self._socket = f"tmux.{len(list(Path().glob('tmux.*')))}"
        command = shlex.join(str(word) for word in argv)
        self._tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", columns, "-y", 50,
                   "sh", "-c", f'trap : INT; {command}; echo "[exit $?]"; exec cat')

    def _tmux(self, *args: object) -> str:
        env = {"HOME": str(Path.cwd()), "LC_ALL": "C.UTF-8"}
        return run("tmux", "-S", self._socket, *args, env=env).out

    def type(self, text: str) -> None:
        """Controls are keys: a tab, a carriage return for Enter, "\\x03" for Ctrl-C."""
        self._tmux("send-keys", "-H", *(f"{byte:x}" for byte in text.encode()))

    def resize(self, columns: int) -> None:
        self._tmux("resize-window", "-x", columns)

    def screen(self) -> str:
        """With what has scrolled off, wrapped lines joined, and no blanks at the ends of lines."""
        return re.sub(r" +$", "", self._tmux("capture-pane", "-p", "-J", "-S", "-"),
                      flags=re.M).rstrip()

    def expect(self, pattern: str) -> str:
        """Waits until the screen ends with the regular expression, and returns the screen."""
        def shown() -> str:
            screen = self.screen()
            return screen if re.search(rf"(?:{pattern})\Z", screen) else ""

        try:
            return wait_until(shown, repr(pattern))
        except AssertionError as failure:
            raise AssertionError(f"{failure}\n{self.screen()[-3000:]}") from None
