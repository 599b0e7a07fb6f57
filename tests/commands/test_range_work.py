"""Seeded comparisons of range attribution with its definition, worked out the slow way."""

import random
from collections import defaultdict

import pytest
from support.timeline import write_timeline

FORWARD, AUTOGRAD, HELPER = 100, 101, 102


def random_ranges(rng, start, end, thread, depth=0):
    """Nested, with a few that overlap their neighbours as start/end ranges can."""
    cuts = sorted(rng.sample(range(start, end), min(2 * rng.randrange(1, 4), end - start) // 2 * 2))
    for first, last in zip(cuts[::2], cuts[1::2]):
        yield rng.choice("abc"), first, last, thread
        if rng.random() < 0.1 and last - first > 2:
            yield f"loose{first}", (first + last) // 2, last + 40, thread
        if depth < 4 and last - first > 4:
            yield from random_ranges(rng, first + 1, last, thread, depth + 1)


def random_ops(rng, devices):
    number = 0
    for thread in (FORWARD, AUTOGRAD, HELPER):
        for launch in rng.sample(range(0, 3000, 3), 150):
            number += 1
            for _ in range(rng.choice([1, 1, 1, 3])):
                start = launch + rng.randrange(5, 200)
                device = rng.randrange(devices)
                yield number, launch, thread, device, start, start + rng.randrange(40)


def owned(ops, start, end, thread):
    return {
        index
        for index, (_, launch, launcher, *_) in enumerate(ops)
        if start <= launch <= end
        and (launcher == thread or (launcher, thread) == (AUTOGRAD, FORWARD))
    }


def work(ops, indexes):
    chosen = [ops[index][3:] for index in indexes]
    busy = {(device, t) for device, start, end in chosen for t in range(start, end)}
    return len(chosen), 1000 * sum(end - start for _, start, end in chosen), 1000 * len(busy)


def measured(row):
    return row["gpu_ops"], row["gpu_ns"], row["gpu_busy_ns"]


# The larger numbers exceed MOST_VISITS and FEW_DEVICES in src/measure/range_work.c.
@pytest.mark.parametrize("wrappers", [0, 60])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("devices", [2, 20])
def test_ranges_equal_their_definition(tool, seed, wrappers, devices):
    rng = random.Random(seed)
    ranges = [*random_ranges(rng, 0, 3000, FORWARD), *random_ranges(rng, 0, 3000, HELPER)]
    ranges += [(f"wrap{i}", 7 * i + 1, 3000 - 5 * i, FORWARD) for i in range(wrappers)]
    ops = list(random_ops(rng, devices))
    lines = ["thread pt_autograd_0 tid=101", "range 'ProfilerStep#0' 5000..5001"]
    lines += [f"range {name} {start}..{end} tid={tid}" for name, start, end, tid in ranges]
    lines += sorted({f"call launch {t}..{t} id={n} tid={tid}" for n, t, tid, *_ in ops})
    lines += [f"kernel k {start}..{end} id={n} device={d}" for n, _, _, d, start, end in ops]
    path = write_timeline(tool.folder / "a.sqlite", "\n".join(lines))

    by_name = defaultdict(set)
    each = []
    for name, start, end, thread in ranges:
        by_name[name] |= owned(ops, start, end, thread)
        each.append((name, start * 1000, thread, work(ops, owned(ops, start, end, thread))))
    rows = tool.rows("ranges", path, "--each", "--exclude", "ProfilerStep")
    assert sorted((r["name"], r["start_ns"], r["thread"], measured(r)) for r in rows) == sorted(
        each
    )
    rows = tool.rows("ranges", path, "--exclude", "ProfilerStep")
    assert {r["name"]: measured(r) for r in rows} == {n: work(ops, o) for n, o in by_name.items()}
    for name in {"a", "b", "c"} & {name for name, indexes in by_name.items() if indexes}:
        assert len(tool.rows("events", path, "--range", name)) == len(by_name[name])


@pytest.mark.parametrize("name", ["same", "level{}"])
def test_deep_nesting(tool, name):
    depth = 20000
    events = []
    for i in range(depth):
        times = f'"pid": 1, "tid": 1, "ts": {3 * i}, "args": {{"correlation": {i}}}, "dur"'
        events += [
            f'{{"ph": "X", "cat": "user_annotation", "name": "{name.format(i)}", {times}: '
            f"{4 * (depth - i)}}}",
            f'{{"ph": "X", "cat": "cuda_runtime", "name": "launch", {times}: 1}}',
            f'{{"ph": "X", "cat": "kernel", "name": "k", {times}: 2}}',
        ]
    path = tool.write("a.json", f"[{','.join(events)}]")
    for options in ([], ["--each"]):
        assert measured(tool.rows("ranges", path, "--top", 1, *options)[0])[::2] == (
            depth,
            2000 * depth,
        )
