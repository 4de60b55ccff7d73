"""The daemon of targets/sessions/orders.c, and short ways to command it and read its sessions."""

from pathlib import Path
from typing import Any

from .building import build
from .commands import Result, ptracer
from .target import Target
from .traces import DEFAULT, calls, strict_json

IDS = ["-A", "handle@arg1"]


def program(*flags: object) -> Path:
    return build("sessions/orders.c", *flags)


def plugin() -> Path:
    return build("sessions/discount.c", "-shared", "-fPIC", name="libdiscount.so")


class Orders(Target):
    def __init__(self, *flags: object, **options: Any) -> None:
        super().__init__(program(*flags), **options)

    def tell(self, *args: object, **options: Any) -> Result:
        """Runs a client of the tracer that holds it."""
        return ptracer("-p", self.pid, *args, **options)

    def status(self, *args: object) -> dict[str, Any]:
        return dict(strict_json(self.tell("--status", "--json", *args).out))


def trace_orders(*args: object, requests: str = "2", flags: tuple[str, ...] = ()) -> Result:
    """Runs the daemon under `ptracer run -q ARGS`, with the requests between semicolons."""
    return ptracer("run", "-q", *args, "--", program(*flags),
                   input=requests.replace(";", "\n") + "\n")


def ids(session: object = DEFAULT) -> list[int]:
    """The orders in a session that was recorded with IDS."""
    return [call.args["arg1"] for call in calls(session, "handle")]


def outline(session: object = DEFAULT) -> str:
    """The calls in order, each after a dot for every call that it is inside."""
    return " ".join("." * call.enter["depth"] + call.fn for call in calls(session))


def sessions(base: str = DEFAULT) -> list[str]:
    found = Path().glob(f"{base}.*")
    return [str(path) for path in sorted(found, key=lambda path: int(path.suffix[1:]))]
