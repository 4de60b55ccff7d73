"""A seeded generator of C programs with random prototypes, and the check of their traces.

Each function prints the values that it received and each caller the result that it got, so the
program itself vouches for what the trace must hold.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .building import build_text
from .commands import ptracer, run
from .traces import Event, events

PRELUDE = r"""
#include "target.h"
enum colour { RED, GREEN = 5, BLUE = -7 };
typedef float floats2 __attribute__((vector_size(8)));
typedef int ints4 __attribute__((vector_size(16)));
volatile long elsewhere = 77;
TRACED void put_int(long n) { printf("%ld\n", n); }
TRACED void put_real(double x) { printf("%.17g\n", x); }
TRACED void put_text(const char *s) { puts(s); }
__attribute__((used)) TRACED void escape(void *p) { (void)p; }
"""
INTEGERS = {"char": 8, "signed char": 8, "unsigned char": 8, "short": 16, "unsigned short": 16,
            "int": 32, "unsigned": 32, "long": 64, "unsigned long": 64, "__int128": 128,
            "unsigned __int128": 128}
COLOURS = {"RED": 0, "GREEN": 5, "BLUE": -7}
USES = {"plain": 14, "pointer": 2, "escapes": 1, "changed": 2, "overwritten": 1, "reset": 1,
        "unused": 1}
IGNORING_USES = ("overwritten", "reset", "unused")  # of the value that was passed
CALLS = 2  # of each function

Keys = tuple[str | int, ...]


@dataclass
class Type:
    kind: str  # int, bool, enum, real, text, address, complex, array, vector, struct or union
    name: str
    bits: int = 0
    parts: list[tuple[Any, "Type"]] = field(default_factory=list)

    def declare(self, name: str) -> str:
        if self.kind == "array":
            return self.parts[0][1].declare(f"{name}[{len(self.parts)}]")
        is_bit_field = self.kind == "int" and self.bits != INTEGERS[self.name]
        return f"{self.name} {name}" + (f" : {self.bits}" if is_bit_field else "")

    def leaves(self, code: str, path: Keys = ()) -> Iterator[tuple[str, Keys, "Type"]]:
        """The C expression, the path in the trace and the type of each scalar that has a value."""
        if not self.parts:
            yield code, path, self
        for key, part in self.parts[:1] if self.kind == "union" else self.parts:
            inner = (f"(__{key}__ {code})" if self.kind == "complex"
                     else f"{code}[{key}]" if isinstance(key, int) else f"{code}.{key}")
            yield from part.leaves(inner, (*path, key))

    def pick(self, rng: random.Random) -> Any:
        if self.kind == "int":
            low = 0 if "unsigned" in self.name else -(1 << self.bits - 1)
            return rng.randrange(low, low + (1 << self.bits))
        return {"bool": rng.random() < 0.5, "enum": rng.choice(list(COLOURS)),
                "real": rng.randrange(-1 << 20, 1 << 20) / 8, "text": f"s{rng.randrange(10**6)}",
                "address": hex(rng.randrange(1, 1 << 47))}[self.kind]

    def literal(self, value: Any) -> str:
        if self.kind == "int":
            return f"({self.name})((unsigned __int128){value >> 64 & (1 << 64) - 1}u << 64 | " \
                   f"{value & (1 << 64) - 1}u)"
        return {"bool": f"{value}".lower(), "text": f'"{value}"',
                "address": f"(void *){value}"}.get(self.kind, f"{value}")

    def printer(self, code: str) -> str:
        if self.kind in ("real", "text"):
            return f"put_{self.kind}({code});"
        high = f" put_int({code} >> 64);" if self.bits > 64 else ""
        return f"put_int((long){code});{high}"

    def printed(self, value: Any) -> list[str]:
        if self.kind in ("real", "text"):
            return [f"{value:.17g}" if self.kind == "real" else value]
        number = (COLOURS[value] if self.kind == "enum"
                  else int(value, 16) if self.kind == "address" else int(value))
        words = [number, number >> 64] if self.bits > 64 else [number]
        return [str((word + (1 << 63)) % (1 << 64) - (1 << 63)) for word in words]


@dataclass
class Variable:
    """A parameter or a result, and its scalars' values in each call."""
    name: str
    type: Type
    use: str  # one of USES
    values: list[list[Any]]

    @property
    def key(self) -> str:
        return f"*{self.name}" if self.use == "pointer" else self.name

    def leaves(self, code: str = "") -> list[tuple[str, Keys, Type]]:
        return list(self.type.leaves(code or f"({self.key})"))

    def filled(self, code: str, call: int) -> str:
        return "".join(f"{leaf} = {kind.literal(value)}; "
                       for (leaf, _, kind), value in zip(self.leaves(code), self.values[call]))

    def printers(self, code: str = "") -> str:
        return " ".join(kind.printer(leaf) for leaf, _, kind in self.leaves(code))

    def printed(self, call: int) -> list[str]:
        if self.use in IGNORING_USES:
            return [] if self.use == "unused" else ["77"]
        return [line for (_, _, kind), value in zip(self.leaves(), self.values[call])
                for line in kind.printed(value ^ 1 if self.use == "changed" else value)]


@dataclass
class Function:
    name: str
    linkage: str  # weak, global, static or inline
    parameters: list[Variable]
    result: Variable | None


class Program:
    def __init__(self, seed: int, count: int) -> None:
        self.rng = random.Random(seed)
        self.definitions: list[str] = []
        self.functions = [self._function(f"generated_{i}") for i in range(count)]

    def _scalar(self) -> Type:
        rng = self.rng
        kind = rng.choices(["int", "real", "bool", "enum", "text", "address", "complex", "vector"],
                           [10, 8, 1, 1, 1, 1, 1, 0.5])[0]
        if kind == "int":
            name = rng.choice([*INTEGERS, "int", "long", "int", "long"])
            return Type(kind, name, INTEGERS[name])
        real = Type("real", rng.choices(["float", "double", "long double", "__float128"],
                                        [8, 8, 1, 0.5 * (kind == "real")])[0])
        if kind == "complex":
            return Type(kind, f"_Complex {real.name}", parts=[("real", real), ("imag", real)])
        if kind == "vector":
            name, part, count = rng.choice([("floats2", Type("real", "float"), 2),
                                            ("ints4", Type("int", "int", 32), 4)])
            return Type(kind, name, parts=[(i, part) for i in range(count)])
        names = {"bool": "bool", "enum": "enum colour", "text": "const char *", "address": "void *"}
        return real if kind == "real" else Type(kind, names[kind])

    def _member(self, depth: int, in_union: bool) -> Type:
        if self.rng.random() < 0.15:
            element = self._type(depth, in_union)
            if element.name != "char":
                count = self.rng.randint(1, 3)
                return Type("array", "", parts=[(i, element) for i in range(count)])
        return self._type(depth, in_union)

    def _type(self, depth: int = 0, in_union: bool = False) -> Type:
        rng = self.rng
        if depth == 2 or rng.random() > (0.15 if depth else 0.35):
            scalar = self._scalar()
            return Type("address", "void *") if in_union and scalar.kind == "text" else scalar
        kind = "union" if rng.random() < 0.15 else "struct"
        in_union |= kind == "union"
        parts = [(f"m{i}", self._member(depth + 1, in_union)) for i in range(rng.randint(1, 4))]
        for _, part in parts:
            if part.kind == "int" and part.bits <= 64 and rng.random() < 0.2:
                part.bits = rng.randint(2, part.bits)
        attribute = rng.choices(["", "packed", "aligned(16)"], [30, 3, 1])[0]
        if attribute == "packed" and rng.random() < 0.3:  # puts the other members out of line
            parts.insert(0, ("first", Type("bool", "bool")))
        name = f"{kind} t{len(self.definitions)}"
        members = " ".join(f"{part.declare(key)};" for key, part in parts)
        self.definitions.append(f"{name} {{ {members} }} __attribute__(({attribute}));")
        return Type(kind, name, parts=parts)

    def _variable(self, name: str, uses: dict[str, int]) -> Variable:
        kind = self._type()
        use = self.rng.choices(list(uses), list(uses.values()))[0]
        if use in ("changed", "overwritten", "reset") and kind.kind != "int" or kind.bits > 64:
            use = "plain"
        if use == "pointer" and kind.name == "char":
            use = "plain"
        values = [[leaf.pick(self.rng) for _, _, leaf in kind.leaves("")] for _ in range(CALLS)]
        is_constant = self.rng.random() < 0.2
        return Variable(name, kind, use, values[:1] * CALLS if is_constant else values)

    def _function(self, name: str) -> Function:
        rng = self.rng
        count = rng.choice([0, 1, 2, 2, 3, 3, 4, 5, 7, 10, 14])
        parameters = [self._variable(f"p{i}", USES) for i in range(count)]
        result = self._variable("ret", {"plain": 3, "unused": 1}) if rng.random() < 0.8 else None
        linkage = rng.choices(["weak", "global", "static", "inline"], [3, 2, 4, 1])[0]
        return Function(name, linkage, parameters, result)

    def _definition(self, function: Function) -> str:
        prefix = {"weak": "__attribute__((used)) TRACED", "global": "__attribute__((noinline))",
                  "static": "__attribute__((noinline)) static",
                  "inline": "__attribute__((always_inline)) static inline"}[function.linkage]
        first, body = "", ""
        for each in function.parameters:
            first += {"changed": f"{each.name} ^= 1; ", "overwritten": f"{each.name} = elsewhere; ",
                      "reset": f"{each.name} = 77; ",
                      "escapes": f"escape(&{each.name}); "}.get(each.use, "")
            body += "" if each.use == "unused" else each.printers() + "\n"
        if result := function.result:
            body += (f"static int calls; {result.type.declare('r')};\n"
                     f"if (calls++) {{ {result.filled('r', 1)} }}\n"
                     f"else {{ {result.filled('r', 0)} }}\n"
                     "return r;")
        parameters = ", ".join(each.type.declare(each.key) for each in function.parameters)
        return (f"{prefix} {result.type.name if result else 'void'} {function.name}"
                f"({parameters or 'void'})\n{{\n{first}put_text(\"{function.name}\");\n{body}}}\n")

    def _caller(self, function: Function, call: int) -> str:
        body = ""
        for each in function.parameters:
            body += f"{each.type.declare(each.name)}; {each.filled(each.name, call)}\n"
            varies = each.values[0] != each.values[1]
            if varies and self.rng.random() < 0.7:
                body += f"escape(&{each.name});\n"
        arguments = ", ".join("&" * (each.use == "pointer") + each.name
                              for each in function.parameters)
        code = f"{function.name}({arguments});"
        if function.result and function.result.use == "plain":
            code = f"{function.result.type.declare('r')} = {code} {function.result.printers('r')}"
        return f"TRACED void call_{call}_{function.name}(void)\n{{\n{body}{code}\n}}\n"

    def source(self) -> str:
        text = PRELUDE + "\n".join(self.definitions) + "\n"
        for function in self.functions:
            text += self._definition(function)
            text += "".join(self._caller(function, call) for call in range(CALLS))
        calls = "".join(f"call_{call}_{function.name}();\n"
                        for function in self.functions for call in range(CALLS))
        return text + f"int main(void)\n{{\n{calls}}}\n"

    def output(self) -> list[str]:
        return [line for function in self.functions for call in range(CALLS)
                for line in [function.name,
                             *(text for each in [*function.parameters, function.result] if each
                               for text in each.printed(call))]]


def _at(value: Any, path: Keys) -> Any:
    for key in path:
        value = None if value is None else value[key]
    return value


def _looks_the_same_packed(kind: Type) -> bool:
    """A mere wrapper of a struct that is aligned to 16. Packed, it would start a word earlier."""
    return (kind.kind == "struct" and [part.kind for _, part in kind.parts] == ["struct"]
            and any(leaf.bits == 128 or leaf.name in ("long double", "__float128")
                    for _, _, leaf in kind.leaves("")))


def _must_be_known(function: Function, variable: Variable, flags: list[str]) -> bool:
    """Whether the compiler has to pass it as the calling convention says, and that settles it."""
    if function.linkage == "inline":
        return False
    is_parameter = variable is not function.result
    if is_parameter and "-O0" not in flags and _looks_the_same_packed(variable.type):
        return False
    is_used = variable.use not in IGNORING_USES
    return (function.linkage == "weak" or "-O0" in flags
            or (function.linkage == "global" and is_used and "-flto" not in flags))


def _compare(function: Function, call: int, event: Event, flags: list[str],
             counts: Counter[str], faults: list[str]) -> None:
    is_exit = event["ev"] == "exit"
    results = [function.result] if function.result else []
    for variable in results if is_exit else function.parameters:
        traced = event["ret"] if is_exit else event["args"][variable.key]
        for (code, path, _), value in zip(variable.leaves(), variable.values[call]):
            got = _at(traced, path)
            verdict = "unavailable" if got is None else "right" if got == value else "wrong"
            counts[verdict] += 1
            if verdict == "wrong" or (got is None and _must_be_known(function, variable, flags)):
                faults.append(f"{function.linkage} {function.name}, call {call}: {variable.use} "
                              f"{variable.type.name} {code} is {got}, not {value}")


def _miscompiled(program: Program, lines: list[str]) -> set[str]:
    """The functions that get other values than were passed, with no tracer anywhere near."""
    found, name = set(), ""
    for line, wanted in zip(lines, program.output(), strict=True):
        name = wanted if wanted.startswith("generated_") else name
        if line != wanted:
            found.add(name)
    return found


def check_program(seed: int, count: int, compiler: str, flags: list[str]) -> Counter[str]:
    """Builds and traces one program, fails on any fault, and counts the scalars by verdict."""
    program = Program(seed, count)
    binary = build_text("generated.c", program.source(), "-w", "-Wno-psabi", *flags,
                        compiler=compiler)
    specs = [word for function in program.functions for word in
             ["-P", function.name,
              *(word for each in function.parameters if each.use == "pointer"
                for word in ["-A", f"{function.name}@{each.key}"])]]
    base = f"seed-{seed}"
    result = ptracer("run", "-q", "-o", base, "-a", "-P", "^call_", *specs, binary)
    untraced = run(binary).out
    assert result.out == untraced

    functions = {function.name: function for function in program.functions}
    for name in re.findall(r" (generated_\d+)\.(?:isra|constprop|part)", run("nm", binary).out):
        functions[name].linkage = "static"  # its callers use a clone
    for name in _miscompiled(program, untraced.splitlines()):
        del functions[name]
    assert count - len(functions) <= 1, "the generator is more likely at fault than the compiler"
    counts: Counter[str] = Counter(functions=len(functions), miscompiled=count - len(functions))
    faults: list[str] = []
    entries: Counter[str] = Counter()
    call = 0
    for event in events(base):
        if event.get("fn", "").startswith("call_"):
            call = int(event["fn"].split("_")[1])
        elif function := functions.get(event.get("fn", "")):
            _compare(function, call, event, flags, counts, faults)
            entries[function.name] += event["ev"] == "enter"
    faults += [f"{name} was entered {entries[name]} times" for name, function in functions.items()
               if function.linkage != "inline" and entries[name] != CALLS]
    assert not faults, f"{binary}, seed {seed}: {len(faults)} faults\n" + "\n".join(faults[:30])
    return counts
