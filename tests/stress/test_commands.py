"""Random commands to three bases, against a model of what each session must then hold."""

from dataclasses import dataclass, field

from harness import attach, calls, patched_text
from harness.orders import IDS, Orders, sessions


@dataclass
class Base:
    name: str
    held: list | None = field(default_factory=list)  # by the open session, or the ring
    written: list = field(default_factory=list)
    paused: bool = False
    in_ring: bool = False
    traced: bool = True
    odd_only: bool = False
    result: bool = False

    def end(self, is_kept, goes_on):
        if is_kept and self.held is not None:
            self.written.append(self.held)
        self.held = [] if goes_on else None

    def command(self, rng):
        """Picks a command and obeys it. Returns its options and the status that it must have."""
        is_open = self.held is not None
        match rng.choice("start stop rotate pause trace condition result ring snapshot".split()):
            case "start":
                self.held = self.held or []
                return ["--session=start"], is_open
            case "stop":
                self.end(not self.in_ring, False)
                return ["--session=stop"], 0
            case "rotate":
                self.end(True, is_open)
                return ["--session=rotate"], not is_open
            case "pause":
                self.paused = rng.random() < 0.3
                return ["--trace=off" if self.paused else "--trace=on"], 0
            case "trace":
                self.traced = rng.random() < 0.7
                return ["-P" if self.traced else "-U", "handle"], 0
            case "condition":
                self.odd_only ^= True
                self.traced |= self.odd_only
                action = "if:arg1 & 1 && dur < 1h" if self.odd_only else "clear"
                return ["-T", f"handle@{action}"], 0
            case "result":
                self.result ^= True
                self.traced |= self.result
                return ["-R", "handle" if self.result else "handle@clear"], 0
            case "ring":
                self.end(not self.in_ring, is_open)
                self.in_ring ^= True
                return ["--ring", "1M" if self.in_ring else 0], 0
        if self.in_ring:
            self.end(True, is_open)
        return ["--snapshot"], not (self.in_ring and is_open)

    def see(self, order):
        if self.held is not None and self.traced and not self.paused and order % 2 >= self.odd_only:
            self.held.append((order, self.result))


def test_random_commands(engine, rng, scale, tally):
    bases = [Base("ptracer.data"), Base("second"), Base("third")]
    total = scale(60, 3000)
    with Orders() as target:
        with attach(target, engine, *IDS):
            for base in bases[1:]:
                target.tell("-o", base.name, *IDS)
            for order in range(total):
                base = rng.choice(bases)
                options, status = base.command(rng)
                target.tell("-o", base.name, *options, status=status)
                target.ask(1)
                for base in bases:
                    base.see(order)
        assert patched_text(target.pid) == {}
    for base in bases:
        base.end(not base.in_ring, False)
        assert [[(call.args["arg1"], call.ret is not None) for call in calls(path)]
                for path in sessions(base.name)] == base.written
    tally(f"{engine}: {total} random commands left {sum(len(base.written) for base in bases)} "
          "sessions, each as the model has it")
