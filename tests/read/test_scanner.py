"""Seeded comparisons of the trace reader with a general JSON parser."""

import gzip
import json
import random
from decimal import ROUND_HALF_UP, Decimal

import pytest

RECORD_KINDS = {"kernel": "op", "cuda_runtime": "call", "cpu_op": "range"}
AWKWARD = ['"', "\\", "}, {", '"ph": "X"', "],", "é", "😀", "\n", "\t", "/", " ", "name", "{"]


class Raw(str):
    """A number, spelled as it stands."""


def random_text(rng):
    return "n" + "".join(rng.choice([*AWKWARD, "x" * rng.randrange(40)]) for _ in range(3))


def random_time(rng):
    whole = rng.randrange(1, 10 ** rng.choice([1, 4, 9, 13]))
    fraction = f"{rng.randrange(10**12):012}"[: rng.choice([1, 3, 3, 12])]
    return Raw(rng.choice([f"{whole}", f"{whole}.{fraction}", f"{whole}.{fraction}e-2"]))


def random_value(rng, depth=0):
    nested = depth < 3 and rng.random() < 0.4
    if not nested:
        return rng.choice([random_text(rng), -5, Raw("1.5E+3"), True, False, None])
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    # Objects inside arguments may look like events.
    keys = ["name", "ph", "cat"]
    return rng.choice([items, dict(zip(keys, items)), [{"ph": "X"}, {"ph": "X", "ts": 1}]])


def random_event(rng, number):
    args = {f"key {rng.randrange(6)}": random_value(rng) for _ in range(rng.randrange(3))}
    event = {
        "ph": rng.choice("XXXXf"),
        "cat": rng.choice(list(RECORD_KINDS)),
        "name": random_text(rng),
        "pid": 1,
        "tid": rng.choice([2, "2", 3]),
        "ts": random_time(rng),
        "dur": random_time(rng),
        "args": {**args, "correlation": number},
    }
    items = list(event.items())
    if rng.random() < 0.2:
        rng.shuffle(items)
    return dict(items)


def spell(value, rng, spaces):
    def gap():
        return rng.choice(spaces)

    if isinstance(value, dict):
        members = [f'{gap()}"{k}"{gap()}:{gap()}{spell(v, rng, spaces)}' for k, v in value.items()]
        return "{" + f"{gap()},".join(members) + gap() + "}"
    if isinstance(value, list):
        return "[" + ",".join(gap() + spell(item, rng, spaces) for item in value) + gap() + "]"
    return value if isinstance(value, Raw) else json.dumps(value, ensure_ascii=rng.random() < 0.5)


def random_trace(rng, events=300):
    members = [
        ("traceEvents", [random_event(rng, number) for number in range(events)]),
        ("baseTimeNanoseconds", 1700000000000000001),
        ("mine", [random_value(rng) for _ in range(5)]),
    ]
    rng.shuffle(members)
    spaces = rng.choice([[""], [" "], ["", " ", "\n  ", "\r\n\t"], ["", " " * 70]])
    return spell(dict(members), rng, spaces)


def nanoseconds(microseconds):
    return int((Decimal(microseconds) * 1000).to_integral_value(ROUND_HALF_UP))


def records_by_general_parser(text):
    document = json.loads(text, parse_float=Decimal)
    yield f"origin {document['baseTimeNanoseconds']}"
    for event in document["traceEvents"]:
        if event["ph"] == "X":
            kind = RECORD_KINDS[event["cat"]]
            start = nanoseconds(event["ts"])
            end = start + nanoseconds(event["dur"])
            detail = event["tid"] if kind == "range" else event["args"]["correlation"]
            yield f"{kind} x{event['name'].encode().hex()} {start} {end} {detail}"


def dump(tool, content, block_size=0, threads=1):
    path = tool.write("trace", content)
    return sorted(tool.run(path, block_size, threads, program="dump_profile").stdout.splitlines())


@pytest.mark.parametrize("seed", range(16))
def test_any_layout_block_size_and_thread_count(tool, seed):
    rng = random.Random(seed)
    text = random_trace(rng)
    whole = dump(tool, text)
    assert whole == sorted(records_by_general_parser(text))
    for block_size in (rng.randrange(7, 60), rng.randrange(200, 900), 5000):
        assert dump(tool, text, block_size, threads=4) == whole
    assert dump(tool, gzip.compress(text.encode()), 777, threads=3) == whole


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_names_the_encoding(tool, encoding):
    text = random_trace(random.Random(1))
    assert dump(tool, text.encode(encoding), 1000, threads=2) == dump(tool, text)


def test_gzip_members_are_joined(tool):
    text = random_trace(random.Random(2)).encode()
    packed = gzip.compress(text[:1001]) + gzip.compress(text[1001:]) + bytes(100)
    assert dump(tool, packed) == dump(tool, text)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_anywhere_is_noted_and_invents_nothing(tool, pack):
    rng = random.Random(3)
    content = pack(random_trace(rng, events=40).encode())
    truth = {*dump(tool, content), "origin 0"}
    for length in [*rng.sample(range(2, len(content)), 40), len(content) - 1]:
        lines = dump(tool, content[:length], 500, threads=2)
        assert "note cut 1" in lines or lines[0].startswith("error"), length
        assert {line for line in lines if not line.startswith(("note", "error"))} <= truth, length


def plain_events(count):
    template = (
        '{{"ph": "X", "cat": "kernel", "name": "k{0}", "pid": 0, "tid": 7,\n "ts": {0}, "dur": 2,'
        ' "args": {{"correlation": {0}, "grid": [1, 1, 1], "note": "text"}}}}'
    )
    return [template.format(number + 1) for number in range(count)]


@pytest.mark.parametrize("seed", range(8))
def test_damage_costs_at_most_its_own_event(tool, seed):
    rng = random.Random(seed)
    events = plain_events(400)
    wrap = '{{"traceEvents": [\n{}\n], "baseTimeNanoseconds": 7}}'.format
    truth = dump(tool, wrap(",\n".join(events)))
    damaged = rng.sample(range(len(events)), 60)
    for index in damaged:
        event, at = events[index], rng.randrange(8, len(events[index]))
        inserted = event[:at] + rng.choice('"\\{}[],:\n\0') + event[at:]
        events[index] = rng.choice([inserted, event[:at] + event[at + 1 :], event[:at]])
    text = wrap(",\n".join(events))
    lines = dump(tool, text)
    spared = {line for line in truth if int(line.split()[-1]) - 1 not in damaged}
    assert {"origin 7", *spared} <= set(lines)
    assert sum(line.startswith("op") for line in lines) <= len(events)
    assert dump(tool, text, rng.randrange(100, 3000), threads=3) == lines


def test_an_event_past_the_limit_is_refused(tool):
    tool.write("a.gz", gzip.compress(b'{"traceEvents": [{"name": "' + b"x" * (70 << 20), 1))
    assert "longer than the limit of 64 MiB" in tool.run("a.gz", status=1).stderr


def test_corrupt_gzip_is_an_error(tool):
    packed = bytearray(gzip.compress(random_trace(random.Random(4)).encode()))
    packed[-6] ^= 1
    tool.write("a.json.gz", bytes(packed))
    assert "a.json.gz: the gzip data is corrupt" in tool.run("a.json.gz", status=1).stderr


def test_the_checks_of_src_base_pass(tool):
    """tests/programs/check_base.c prints each check that fails."""
    assert tool.run(program="check_base", status=(0, 1)).stdout == ""
