"""Real nvprof output, nsys stats tables and monitor logs against independent answers."""

import csv
import io
import json
import sqlite3
from collections import Counter
from decimal import Decimal

import pytest
from support.tool import note_kinds

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("aggregated", []),
        ("aggregated_gpu_only", ["--only", "gpu"]),
        ("aggregated_api_only", ["--only", "api"]),
        ("aggregated_gpu1", ["--device", "1"]),
    ],
)
def test_feature_tables_cell_by_cell(tool, corpus, table, options):
    folder = corpus / "nvprof"
    families = folder / "name_to_family_dataset.csv"
    done = tool.run(
        "features", folder / "dataset", "--families", families, "--format=csv", *options
    )
    ours = {row["file"]: row for row in csv.DictReader(io.StringIO(done.stdout))}
    with open(folder / "expected" / f"{table}.csv", newline="") as file:
        expected = list(csv.DictReader(file))
    assert len(ours) == len(expected) == 40
    for answer in expected:
        row = ours[answer["file"]]
        assert row.keys() == answer.keys()
        for column, cell in answer.items():
            if not cell or column in ("file", "model", "model_family"):
                assert row[column] == cell, column
            else:
                assert float(row[column]) == pytest.approx(float(cell), rel=1e-9), column


def test_data_not_recorded_is_a_warning(tool, corpus):
    rows = tool.rows("check", corpus / "nvprof/dataset")
    assert Counter(row["status"] for row in rows) == {"ok": 21, "warning": 19}


def nvprof_totals(path):
    """{type: sorted (calls, ns)} of the first table of a summary in CSV."""
    lines = [line for line in path.read_text().splitlines() if not line.startswith("=")]
    totals = {"GPU activities": [], "API calls": []}
    _, units, *rows = csv.reader(lines)
    for row in rows:
        if not row or row[0] not in totals:
            break
        totals[row[0]].append((int(row[3]), Decimal(row[2]) * NANOSECONDS[units[2]], row[7]))
    return totals


def tallied(tool, path, *commands):
    rows = [row for command in commands for row in tool.rows(command, path)]
    return sorted((row["count"], row["total_ns"], row["name"]) for row in rows)


def test_databases_and_their_exports_equal_nvprofs_totals(tool, corpus):
    databases = [p for p in sorted(corpus.glob("nvprof/db/*")) if "empty" not in p.name]
    assert databases
    for database in databases:
        generated = corpus / "nvprof/generated"
        expected = nvprof_totals(generated / f"{database.stem}.summary_ns.csv")
        gpu = sorted(row[:2] for row in expected["GPU activities"])
        assert tallied(tool, database, "calls") == sorted(expected["API calls"])
        for path in [database, *generated.glob(f"{database.stem}.*")]:
            ours = sorted(row[:2] for row in tallied(tool, path, "kernels", "copies"))
            # Six decimals of a second, or five digits in text, are all that some files keep.
            exact = path == database or path.stem.endswith(("_ns", "_us", "_ms"))
            assert [row[0] for row in ours] == [row[0] for row in gpu], path.name
            for (_, total), (_, answer) in zip(ours, gpu):
                assert abs(total - answer) <= (0 if exact else 500 + answer / 10**4), path.name


def test_nvtx_ranges_of_a_database(tool, corpus):
    path = corpus / "nvprof/db/v12_tensorrt_nvtx.nvvp"
    db = sqlite3.connect(f"file:{path}?immutable=1", uri=True)
    (starts,) = db.execute("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_MARKER WHERE flags & 2")
    db.close()
    assert sum(row["count"] for row in tool.rows("ranges", path)) == starts[0] > 0


def test_failed_runs_are_bad(tool, corpus):
    rows = tool.rows("check", corpus / "nvprof/failed", status=3)
    assert [row["status"] for row in rows] == ["bad"] * len(list(corpus.glob("nvprof/failed/*")))


@pytest.mark.parametrize(
    ("command", "report"),
    [
        ("kernels", "cuda_gpu_kern_sum"),
        ("kernels", "cuda_gpu_trace"),
        ("calls", "cuda_api_sum"),
        ("copies", "cuda_gpu_mem_time_sum"),
        ("copies", "cuda_gpu_trace"),
    ],
)
def test_nsys_stats_tables_equal_their_export(tool, corpus, command, report):
    paths = sorted(corpus.glob(f"nsys/expected/*/{report}.csv"))
    assert paths
    for path in paths:
        if len(path.read_text().split("\n")) < 3:
            continue
        figures = [
            sorted(
                (row["count"], row["total_ns"], row["min_ns"], row["max_ns"])
                for row in tool.rows(command, source)
                if row.get("category") != "graph"
            )
            for source in (path, corpus / "nsys" / path.parent.name)
        ]
        assert figures[0] == figures[1], path


def test_gpus_without_an_index_are_not_pooled(tool, corpus):
    rows = tool.rows("devices", corpus / "smi/query/multi_gpu_no_index.log")
    assert [row["util_mean_pct"] for row in rows] == pytest.approx([12.5, 0, 0, 0], abs=0.05)


@pytest.mark.parametrize(
    ("name", "gpus", "samples", "notes"),
    [
        ("query/repeated_header.csv", 1, 224, []),
        ("query/multi_gpu_util_only.log", 12, 242, []),
        ("query/duplicate_column.log", 2, 59, []),
        ("query/utf16_crlf.csv", 1, 434, []),
        ("query/cut_last_line.log", 1, 104, ["cut"]),
        ("query/table_then_csv_nul.csv", 1, 44, []),
        ("dmon/dmon_2016.log", 1, 85, []),
        ("dcgmi/h100.txt", 1, 335, ["missing_values"]),
        ("dcgmi/two_writers_nul.txt", 1, 624, ["second_log"]),
    ],
)
def test_samples_of_each_gpu(tool, corpus, name, gpus, samples, notes):
    result = tool.json("devices", corpus / "smi" / name)
    assert [row["samples"] for row in result["rows"]] == [samples] * gpus
    assert note_kinds(result) == notes


def test_plain_logs_agree_with_row_means(tool, corpus):
    answers = json.loads((corpus / "smi/expected/old_script_summary.json").read_text())
    (row,) = tool.rows("devices", corpus / "smi/query/units.csv")
    answer = answers["query/units.csv"]
    assert row["samples"] == answer["profiling/nvidia_smi_samples"]
    assert row["util_mean_pct"] == pytest.approx(answer["profiling/gpu_util_mean"], rel=1e-3)
    assert row["mem_used_max_bytes"] == answer["profiling/gpu_mem_used_mib_max"] * 2**20
