"""Real profiles against independent answers. Skipped unless GPUTALLY_CORPUS names them."""

import csv
import re
from collections import Counter
from decimal import Decimal

import pytest


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if any(row.values())]


def expectations(corpus, pattern):
    paths = sorted(corpus.glob(pattern))
    assert paths
    return [(path.parent.name, read_csv(path)) for path in paths]


def trace_named(corpus, name):
    folder = corpus / "kineto" / name
    return folder if folder.is_dir() else corpus / "kineto" / f"{name}.json.gz"


def test_traces_to_the_nanosecond(tool, corpus):
    # The expected tables count only NCCL and RCCL as communication.
    rules = tool.write("rules", "collective = *nccl*\ncollective = *rccl*\nother = *all_reduce*")
    columns = {"span": "span", "busy": "busy", "compute": "compute", "comm": "comm"}
    columns.update(copy="memory", overlap="comm_compute_overlap")
    for name, expected in expectations(corpus, "kineto/expected/*/exact.csv"):
        rows = tool.rows(trace_named(corpus, name), "--rules", rules)
        assert len(rows) == len(expected), name
        for row, answer in zip(rows, expected):
            assert (row["rank"] or 0, row["gpu_ops"]) == (
                int(answer["rank"]),
                int(answer["gpu_events"]),
            )
            for ours, theirs in columns.items():
                assert row[f"{ours}_ns"] == Decimal(answer[f"{theirs}_us"]) * 1000, (name, ours)


def test_no_real_trace_loses_events_or_names(tool, corpus):
    result = tool.json("kernels", *corpus.glob("kineto/*.json*"), *corpus.glob("nsys/*.sqlite"))
    assert not {"cut", "damaged_event", "unknown_event"} & {n["kind"] for n in result["notes"]}
    for row in result["rows"]:
        assert not re.match(r"void|Kernel2?$|std::|at::|_Z|.*enable_if", row["short_name"])


def by_direction(name):
    """Releases of nsys spell a copy's direction in two ways."""
    return re.sub(r"(H|D)[a-z]+-to-(H|D)[a-z]+", r"\1to\2", name)


@pytest.mark.parametrize(
    ("command", "report"),
    [
        ("kernels", "cuda_gpu_kern_sum"),
        ("calls", "cuda_api_sum"),
        ("copies", "cuda_gpu_mem_time_sum"),
    ],
)
def test_statistics_equal_nsys_stats(tool, corpus, command, report):
    columns = {"total": "Total Time", "mean": "Avg", "median": "Med", "min": "Min", "max": "Max"}
    columns["stddev"] = "StdDev"
    for name, expected in expectations(corpus, f"nsys/expected/*/{report}.csv"):
        rows = tool.rows(command, corpus / "nsys" / name)
        ours = {by_direction(row["name"]): row for row in rows if row.get("category") != "graph"}
        assert len(ours) == len(expected), name
        for answer in expected:
            label = answer.get("Name") or answer["Operation"]
            row = ours[by_direction(re.sub(r"_v\d{4,}$", "", label))]
            assert row["count"] == int(
                answer.get("Instances") or answer.get("Num Calls") or answer["Count"]
            )
            for column, heading in columns.items():
                assert row[f"{column}_ns"] == pytest.approx(
                    float(answer[f"{heading} (ns)"]), abs=0.051
                )


def test_events_equal_the_gpu_trace(tool, corpus):
    columns = {"start_ns": "Start (ns)", "duration_ns": "Duration (ns)", "correlation": "CorrId"}
    columns.update(grid_x="GrdX", grid_y="GrdY", grid_z="GrdZ", registers="Reg/Trd", stream="Strm")
    columns.update(block_x="BlkX", block_y="BlkY", block_z="BlkZ", name="Name")
    sizes = {"bytes": "Bytes", "static_shared_bytes": "StcSMem", "dynamic_shared_bytes": "DymSMem"}
    for name, expected in expectations(corpus, "nsys/expected/*/cuda_gpu_trace.csv"):
        ours = Counter(
            tuple("" if row[c] is None else by_direction(str(row[c])) for c in columns)
            + tuple("" if row[c] is None else f"{row[c] / 1e6:.3f}" for c in sizes)
            for row in tool.rows("events", corpus / "nsys" / name)
            if row["kind"] != "graph"
        )
        headings = [*columns.values(), *(f"{heading} (MB)" for heading in sizes.values())]
        theirs = Counter(
            tuple(by_direction(row[h]).replace("None", "") for h in headings) for row in expected
        )
        assert ours == theirs, name


def test_other_profilers_are_refused_by_name(tool, corpus):
    for folder, profiler in (("ncu", "Nsight Compute"), ("rocprof", "rocprof output")):
        paths = [p for p in (corpus / folder).rglob("*") if p.is_file() and p.suffix != ".tsv"]
        assert paths
        for path in paths:
            assert profiler in tool.run(path, status=1).stderr, path
