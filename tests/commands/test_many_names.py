"""Aggregates with too many rows to keep as a table give what small ones do."""

import csv
import io
import json
import random
import re
import statistics
from collections import defaultdict

import pytest
from support.report import tables_of

NAMES = 6000  # above MOST_ROWS_KEPT in src/run/table_options.c, so rows are written in parts


def span(category, name, start, duration, tid=1, pid=1, **args):
    times = {"ts": start, "dur": duration, "args": args}
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, **times}


def write_names(tool, count, path="a.json"):
    """Ranges that each launch a kernel of their own name. Totals tie, and some names repeat."""
    rng = random.Random(count)
    numbers = [*range(count), *rng.choices(range(count), k=count // 4), *[7] * 30]
    rng.shuffle(numbers)
    events, durations = [], defaultdict(list)
    for place, number in enumerate(numbers):
        name, start, duration = f"n{number}", 100 * place + 1, rng.randrange(5, 20)
        events += [
            span("user_annotation", name, start, duration),
            span("cuda_runtime", "cudaLaunchKernel", start + 1, 1, correlation=place),
            span("kernel", name, start + 3, duration, tid=7, pid=0, correlation=place, stream=7),
        ]
        durations[name].append(1000 * duration)
    rows = [
        (name, len(all_), sum(all_), statistics.median(all_)) for name, all_ in durations.items()
    ]
    rows.sort(key=lambda row: (-row[2], int(row[0][1:])))
    return tool.write(path, json.dumps(events)), rows


def figures(rows):
    keys = {"name": str, "count": int, "total_ns": int, "median_ns": float}
    return [tuple(kind(row[key]) for key, kind in keys.items()) for row in rows]


@pytest.mark.parametrize("command", ["ranges", "ranges --tree", "kernels"])
def test_every_format_has_all_rows_in_order(tool, command):
    path, expected = write_names(tool, NAMES)
    arguments = [*command.split(), path]
    rows = tool.rows(*arguments)
    assert figures(rows) == expected
    assert tool.rows(*arguments, "--top", 100) == rows[:100]
    text = tool.run(*arguments, "--format", "csv").stdout
    assert figures(csv.DictReader(io.StringIO(text))) == expected
    for options in (["--top", 0], ["--format", "md"]):
        text = tool.run(*arguments, *options).stdout
        assert re.findall(r"^\W*(n\d+) ", text, re.M) == [row[0] for row in expected]


@pytest.mark.parametrize("options", [[], ["--show", "energy_j,total,name"], ["--tree"]])
def test_long_text_is_laid_out_as_short_text_is(tool, options):
    path, _ = write_names(tool, NAMES)
    short, long = (
        tool.run("ranges", path, "--top", top, *options).stdout.splitlines() for top in (4000, 5000)
    )
    assert long[:4001] == short[:4001]
    assert long[5001:] == ["1,000 more rows; --top 0 shows all", *short[4002:]]


@pytest.mark.parametrize("top", [0, 1, 30, 5000])
def test_sort_keeps_the_usual_order_among_ties(tool, top):
    path, expected = write_names(tool, NAMES)
    for order, sign in (("asc", 1), ("desc", -1)):
        rows = tool.rows("ranges", path, "--sort", f"count:{order}", "--top", top)
        assert figures(rows) == sorted(expected, key=lambda row: sign * row[1])[: top or None]


def test_ties_go_by_later_columns_too(tool):
    events = [span("kernel", f"k{i * 7919 % NAMES}", 10 * i + 1, 5) for i in range(NAMES)]
    path = tool.write("a.json", json.dumps(events))
    rows = tool.rows("kernels", path, "--by", "class,name", "--top", 50)
    assert [row["name"] for row in rows] == [f"k{i}" for i in range(50)]


def test_the_library_still_has_the_table_after_writing_it(tool):
    path, _ = write_names(tool, NAMES)
    assert tool.run("ranges", path, program="spread_run").stdout == f"{NAMES} rows\n"


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.slow
def test_a_report_has_the_first_rows_and_counts_the_rest(tool, files):
    paths = [write_names(tool, 21_000 - i, f"{i}.json")[0] for i in range(files)]
    tables, omitted = tables_of(tool.run("report", *paths).stdout)
    commands = {"ranges": "ranges", "tree": "ranges --tree", "kernels": "kernels"}
    for name, command in (commands | {"idle": "gaps --by cause,host_activity"}).items():
        rows = tool.rows(*command.split(), *paths)
        assert figures_of(tables[name]) == figures_of(rows[: len(tables[name])]) != []
        assert len(tables[name]) + omitted[name] == len(rows)
    for row in tables["ranges"] + tables["kernels"]:
        assert sum(map(int, row["histogram"].split()[2:])) == row["count"]


def figures_of(rows):
    return [{key: value for key, value in row.items() if key != "histogram"} for row in rows]


def test_ranks_are_counted_once_whatever_their_numbers(tool):
    for index, rank in enumerate([0, 62, 63, 63, 126, 500, None]):
        events = [span("user_annotation", "a", 10**6 * (index + 1), 5)]
        if rank is None:
            events += [span("user_annotation", "a", 5, 5, tid=t, pid=t % 3) for t in range(6)]
        about = {} if rank is None else {"distributedInfo": {"rank": rank}}
        tool.write(f"job/{index}.json", json.dumps({**about, "traceEvents": events}))
    assert [(row["count"], row["ranks"]) for row in tool.rows("ranges", "job")] == [(13, 8)]


def test_more_ranges_than_one_batch_on_threads_that_take_turns(tool):
    events = []
    for i in range(18_000):
        start, thread = 100 * i + 1, 1 + i % 2
        events += [
            span("user_annotation", f"level{level}", start + level, 40 - 2 * level, tid=thread)
            for level in reversed(range(8))
        ]
        events.append(span("cuda_runtime", "launch", start + 10, 1, tid=thread, correlation=i))
        events.append(span("kernel", "k", start + 12, 150, correlation=i, device=0, stream=thread))
    rows = tool.rows("ranges", tool.write("a.json", json.dumps(events)))
    keys = ["name", "total_ns", "self_ns", "gpu_ops", "gpu_ns", "gpu_busy_ns"]
    work = [18_000, 18_000 * 150_000, 18_000 * 100_000 + 50_000]
    assert [[row[key] for key in keys] for row in rows] == [
        [f"level{i}", 18_000_000 * (40 - 2 * i), 18_000_000 * (26 if i == 7 else 2), *work]
        for i in range(8)
    ]


def test_top_of_a_tree_is_the_start_of_the_whole_tree(tool):
    rng = random.Random(1)
    events = []
    for outer in range(60):
        events.append(span("user_annotation", f"o{outer}", 1000 * outer, 900 + rng.randrange(3)))
        for inner in range(rng.randrange(40)):
            start = 1000 * outer + 10 * inner + 1
            events.append(span("user_annotation", f"i{inner}", start, rng.randrange(1, 4)))
    path = tool.write("a.json", json.dumps(events))
    rows = tool.rows("ranges", path, "--tree")
    assert len(rows) == len(events)
    for top in (1, 2, 7, 45, 300):
        assert tool.rows("ranges", path, "--tree", "--top", top) == rows[:top]
