"""Runs inside gdb: notes the arguments at the first hit of each function in wanted.json."""

import json
import os
import signal

import gdb

WANTED = json.load(open("wanted.json"))
SEEN = {}


def plain(value):
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_PTR:
        is_text = str(kind.target().strip_typedefs().unqualified()) == "char" and int(value)
        return {"address": int(value), "text": text_at(int(value)) if is_text else None}
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION, gdb.TYPE_CODE_ARRAY):
        return {"members": {field.name: described(value[field]) for field in kind.fields()
                            if field.name}}
    if kind.code == gdb.TYPE_CODE_ENUM:
        return {"number": int(value), "names": str(value).strip("()").split(" | ")}
    return {"number": float(value) if kind.code == gdb.TYPE_CODE_FLT else int(value)}


def text_at(address):
    try:
        return gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string("latin-1")
    except gdb.error:
        return None


def described(value):
    try:
        stack = int(gdb.parse_and_eval("$sp"))
        is_unfilled = value.address is not None and stack - 65536 < int(value.address) <= stack
        return {**plain(value), "unfilled": is_unfilled}
    except gdb.error:
        return None


class Entry(gdb.Breakpoint):
    def __init__(self, name, address):
        super().__init__(f"*{address}", internal=True, temporary=True)
        self.name = name

    def note(self):
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        block = frame.block()
        while not block.function:
            block = block.superblock
        SEEN[self.name] = {symbol.name: described(symbol.value(frame))
                           for symbol in block if symbol.is_argument}

    def stop(self):
        if self.name not in SEEN:
            self.note()
        return True


gdb.execute("set breakpoint always-inserted on")
for name, addresses in WANTED.items():
    for address in addresses:
        Entry(name, address)
os.kill(gdb.selected_inferior().pid, signal.SIGUSR1)
while gdb.selected_inferior().pid:
    gdb.execute("continue", to_string=True)
json.dump(SEEN, open("seen.json", "w"))
