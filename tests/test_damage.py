"""Sessions that are cut short, damaged, edited, or from another version."""

import json
import os
import shutil
import struct
import zlib
from pathlib import Path

import pytest

from harness import TESTS, check_well_formed, events, info, only, ptracer, strict_json
from harness.stories import random_calls, shop

FILE_HEADER, CHUNK_HEADER, EVENTS = 16, 48, 2
KEPT = sorted(path.parent for path in TESTS.glob("sessions/*/*/session.json"))


def chunks_of(data):
    """(start, end, first event, events), by ptracer-format(5), with the checksums checked."""
    start = FILE_HEADER
    while start < len(data):
        marker, _, _, size, count, first, _, _, of_payload, of_header = \
            struct.unpack_from("<4sHHIIQQQII", data, start)
        end = start + CHUNK_HEADER + size
        assert marker == b"\xc7ptc" and of_header == zlib.crc32(data[start:start + 44])
        assert of_payload == zlib.crc32(data[start + CHUNK_HEADER:end])
        yield start, end, first, count
        start = end


def resealed(header):
    return header[:-4] + struct.pack("<I", zlib.crc32(header[:-4]))


def check_survivors(surviving):
    """Every enter that is left has its own exit, or a cut one if that is gone. Returns stderr."""
    result = ptracer("export")
    got = [strict_json(line) for line in result.out.splitlines()]
    check_well_formed(got)

    def plain(event):
        return {key: value for key, value in event.items() if key != "depth"}

    assert list(map(plain, only(got, "enter"))) == list(map(plain, only(surviving, "enter")))
    exits = {event["ts"] - event["dur"]: plain(event) for event in only(surviving, "exit")}
    assert len(only(got, "exit")) == len(only(got, "enter"))
    for event in only(got, "exit"):
        wanted = exits.get(event["ts"] - event["dur"])
        assert plain(event) == wanted if wanted else event["how"] == "cut"
    return result.err


def missing_events():
    about = info()
    assert not about["complete"]
    return about["missing"]


@pytest.fixture
def recorded(rng):
    """The events, the stream's path and its bytes."""
    script = random_calls(rng, 250)
    stream = script.store(chunk=50) / "events.bin"
    return script.events(), stream, stream.read_bytes()


def outside(trace, data, low, high):
    """The events of the chunks that have no byte from `low` up to `high`."""
    return [event for start, end, first, count in chunks_of(data) if end <= low or start >= high
            for event in trace[first:first + count]]


def test_a_cut_stream_gives_its_whole_chunks(rng, recorded):
    trace, stream, data = recorded
    edges = [start for start, *_ in chunks_of(data)]
    for length in [0, 7, FILE_HEADER, edges[3], edges[3] + 1, edges[-1], len(data) - 1,
                   *rng.sample(range(len(data)), 6)]:
        stream.write_bytes(data[:length])
        surviving = outside(trace, data, length, len(data))
        missing = len(trace) - len(surviving)
        said = check_survivors(surviving)
        assert f"{missing} of its {len(trace)} events" in said if missing else "closing" in said
        assert missing_events() == missing


def test_a_flipped_bit_costs_one_chunk(rng, recorded):
    trace, stream, data = recorded
    headers = [start + rng.randrange(CHUNK_HEADER) for start, *_ in chunks_of(data)]
    for at in [0, 8, 15, *headers, *rng.sample(range(len(data)), 10)]:
        stream.write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1:])
        surviving = outside(trace, data, at, at + 1)
        said = check_survivors(surviving)
        assert "damaged" in said or "missing" in said
        assert missing_events() == len(trace) - len(surviving)


@pytest.mark.parametrize("change", ["removed", "inserted", "zeroed", "repeated"])
def test_reading_finds_the_next_chunk(recorded, change):
    trace, stream, data = recorded
    start, end, _, _ = list(chunks_of(data))[3]
    low, high, new = {"removed": (start + 60, start + 90, b""),
                      "inserted": (start + 60, start + 61, b"\xc7ptc" * 40_000),
                      "zeroed": (start + 60, end + 10, bytes(end - start - 50)),
                      "repeated": (end, end, data[start:end])}[change]
    stream.write_bytes(data[:low] + new + data[high:])
    assert check_survivors(outside(trace, data, low, high))


def test_a_range_does_not_read_the_chunks_outside_it(recorded):
    trace, stream, data = recorded
    _, end, first, count = list(chunks_of(data))[2]
    stream.write_bytes(data[:end - 1] + bytes([data[end - 1] ^ 1]) + data[end:])
    after = trace[first + count]["ts"]
    assert ptracer("report", "-r", f"{after // 10**9}.{after % 10**9:09}~").err == ""
    assert f"events {first + 1} to {first + count} are missing" in ptracer("report").err


@pytest.mark.parametrize("form", ["binary", "json"])
@pytest.mark.parametrize("replacement", [None, b"", b"{\"magic\":", b"[" * 100_000, "fifo"])
def test_the_stream_stands_in_for_session_json(form, replacement):
    script = shop()
    summary = script.store(form=form) / "session.json"
    whole = info()
    summary.unlink()
    if replacement == "fifo":
        os.mkfifo(summary)
    elif replacement is not None:
        summary.write_bytes(replacement)
    assert events() == script.events()
    assert "session.json" in ptracer("report").err
    assert {**info(), "problems": []} == whole


@pytest.mark.parametrize("form", ["binary", "json"])
def test_a_newer_version_is_refused(form):
    session = shop().store(form=form)
    for path in session.iterdir():
        data = path.read_bytes()
        path.write_bytes(resealed(data[:8] + struct.pack("<II", 2, 0)) + data[FILE_HEADER:]
                         if path.suffix == ".bin" else data.replace(b'"version":1', b'"version":2'))
    for gone in "nothing", "events.*":
        for path in session.glob(gone):
            path.unlink()
        result = ptracer("replay", status=1)
        assert "format version 2" in result.err and result.out == ""


def test_what_a_later_release_may_add_is_passed_over(recorded):
    trace, stream, data = recorded
    unknown = resealed(struct.pack("<4sHHIIQQQII", b"\xc7ptc", 77, 0xf0, 3, 0, 0, 0, 0,
                                   zlib.crc32(b"new"), 0)) + b"new"
    stream.write_bytes(data[:FILE_HEADER] + unknown + data[FILE_HEADER:])
    assert events() == trace

    script = shop()
    known = script.events()
    script.event("weather", sky="clear")
    script.note("remark", text="later")
    for record in script.records:
        record["colour"] = "blue"
    assert events(script.write("later")) == known


def test_sizes_past_the_limits_are_refused_unread(recorded):
    trace, stream, data = recorded
    start, end, first, count = list(chunks_of(data))[2]
    header, payload = data[start:start + CHUNK_HEADER], data[start + CHUNK_HEADER:end]
    huge = b"\xff" * 4
    lying = huge + payload[4:]
    for chunk in [resealed(header[:8] + huge + header[12:]) + payload,
                  resealed(header[:12] + huge + header[16:]) + payload,
                  resealed(header[:40] + struct.pack("<II", zlib.crc32(lying), 0)) + lying]:
        stream.write_bytes(data[:start] + chunk + data[end:])
        assert f"events {first + 1} to {first + count} are missing" in \
            check_survivors(outside(trace, data, start, end))


@pytest.mark.parametrize("name", ["events.bin", "events.jsonl"])
def test_another_program_s_files_are_refused(name):
    Path("t").mkdir()
    Path("t", name).write_text("hello\n" * 100)
    assert "is not a session that ptracer wrote" in ptracer("report", "t", status=1).err


@pytest.mark.parametrize("edit", [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text,
    lambda text: "\ufeff\r\n" + text.replace("\n", "\n\n \t\n"),
    lambda text: text.rstrip("\n"),
    lambda text: "".join(f"  {json.dumps(json.loads(line), sort_keys=True)} \n"
                         for line in text.splitlines()),
], ids=["crlf", "bom", "blank-lines", "no-last-newline", "reformatted"])
def test_an_editor_does_a_json_session_no_harm(edit):
    script = shop()
    session = script.store(form="json")
    whole = info()
    for path in session.iterdir():
        path.write_bytes(edit(path.read_text()).encode())
    assert events() == script.events()
    assert {**info(), "bytes": whole["bytes"]} == whole
    assert ptracer("replay").err == ""


@pytest.mark.parametrize("spoil", [
    lambda line: "",
    lambda line: line[:40] + "\n",
    lambda line: line.replace('"n":', '"n":"x","m":'),
    lambda line: line.replace('"n":', '"n":1.5e'),
    lambda line: line.replace('"n":', '"n":null,"m":'),
    lambda line: line.replace('"pid":100', '"pid":"100"'),
    lambda line: line.replace('"def":', '"def":99'),
    lambda line: line.replace('"def":', '"raw":"00ff","def":'),
    lambda line: "x" * (49 << 20) + line,
], ids=["deleted", "cut", "string", "real", "null", "quoted", "undefined", "short-raw",
        "too-long"])
def test_a_bad_line_costs_only_its_event(rng, spoil):
    script = random_calls(rng, 200)
    stream = script.store(form="json") / "events.jsonl"
    lines = stream.read_text().splitlines(keepends=True)
    at = [number for number, line in enumerate(lines) if '"enter"' in line][30]
    stream.write_text("".join([*lines[:at], spoil(lines[at]), *lines[at + 1:]]))
    said = check_survivors([e for e in script.events() if e["ts"] != json.loads(lines[at])["ts"]])
    assert f"line {at + 1} of events.jsonl" in said if spoil(lines[at]) else "1 of its" in said
    assert missing_events() == 1
    stream.unlink()


@pytest.mark.parametrize("session", KEPT, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_sessions_of_every_released_format_still_open(session):
    shutil.copytree(session, "t")
    wanted = (session.parent / "export.jsonl").read_text()
    assert events("t") == [event | ({"estimated": True} if event["ev"] == "throttled" else {})
                           for event in map(strict_json, wanted.splitlines())]
    about = info("t")
    for key, value in strict_json((session.parent / "info.json").read_text()).items():
        assert about[key] == value


def test_the_current_format_has_a_kept_session():
    shop().store()
    assert {path.name for path in KEPT if path.parent.name == str(info()["version"])} == \
        {"binary", "json"}
