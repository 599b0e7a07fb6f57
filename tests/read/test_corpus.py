"""Real profiles against independent answers. Skipped unless GPUTALLY_CORPUS names them."""

import csv
import re
import sqlite3
from collections import Counter
from decimal import Decimal

import pytest


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if any(row.values())]


def expectations(corpus, pattern, read=read_csv):
    paths = sorted(corpus.glob(pattern))
    assert paths
    return [(path.parent.name, read(path)) for path in paths]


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


def test_real_kernels_of_experts_and_attention(tool, corpus):
    result = tool.json("summary", corpus / "verdicts" / "deepseek_dualpipe.json.gz")
    (gpu,) = result["rows"]
    assert (gpu["comm_ns"], gpu["overlap_ns"]) == (113_030_000, 108_868_000)
    assert not result["rule_hint"]
    (row,) = tool.rows(
        "kernels", corpus / "verdicts" / "sglang_prefill.json.gz", "--match", "Fmha*"
    )
    assert (row["category"], row["total_ns"]) == ("attention", 20_075_158)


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


def nvtx_label(row):
    return f"{row['domain']}:{row['name']}" if row["domain"] else row["name"]


def read_nvtx_csv(path):
    """nsys does not double the quotes inside a name, so the name is cut out by hand."""
    header, *lines = filter(None, path.read_text(encoding="utf-8").splitlines())
    columns = header.split(",")
    heading = "Range" if "Range" in columns else "Name"
    split = str.rsplit if columns[0] == heading else str.split
    rows = [dict(zip(columns, split(line, ",", len(columns) - 1))) for line in lines]
    for row in rows:
        row[heading] = row[heading].removeprefix('"').removesuffix('"').removeprefix(":")
    return rows


def test_ranges_equal_the_nvtx_summary(tool, corpus):
    for name, expected in expectations(corpus, "nsys/expected/*/nvtx_sum.csv", read_nvtx_csv):
        ours = {nvtx_label(row): row for row in tool.rows("ranges", corpus / "nsys" / name)}
        assert len(ours) == len(expected), name
        for answer in expected:
            row = ours[answer["Range"]]
            assert (row["count"], row["max_ns"]) == (
                int(answer["Instances"]),
                int(answer["Max (ns)"]),
            )
            assert row["median_ns"] == float(answer["Med (ns)"])
            # nsys adds a range that is inside one of the same name again.
            assert (
                row["total_ns"]
                <= int(answer["Total Time (ns)"])
                == round(row["mean_ns"] * row["count"])
            )


def test_projections_equal_nsys(tool, corpus):
    pattern = "nsys/expected/*/nvtx_gpu_proj_trace.csv"
    headings = [
        "Orig Start (ns)",
        "Orig Duration (ns)",
        "Projected Start (ns)",
        "Projected Duration (ns)",
    ]
    for name, expected in expectations(corpus, pattern, read_nvtx_csv):
        rows = tool.rows("ranges", corpus / "nsys" / name, "--each", "--same-thread")
        ours = {
            (
                nvtx_label(r),
                r["start_ns"],
                r["duration_ns"],
                r["gpu_start_ns"],
                r["gpu_span_ns"],
            ): r["gpu_ops"]
            for r in rows
            if r["gpu_ops"]
        }
        theirs = {
            (row["Name"], *(int(row[h]) for h in headings)): int(row["NumGPUOps"])
            for row in expected
            if row["Name"] != "None"
        }
        assert ours.keys() == theirs.keys(), name
        assert all(ours[key] >= theirs[key] for key in ours)  # nsys counts a graph as one


def test_sm_activity(tool, corpus):
    def activity(path):
        rows = tool.rows("events", path)
        return {row["start_ns"]: row["sm_active_pct"] for row in rows if row["kind"] == "kernel"}

    for name, expected in expectations(corpus, "nsys/expected/*/sm_active.csv"):
        answers = {
            int(r["start_ns"]): float(r["sm_active_pct"]) if r["sm_active_pct"] else None
            for r in expected
        }
        assert activity(corpus / "nsys" / name) == pytest.approx(answers, abs=1e-6)
    both_forms = corpus / "nsys" / "a100_metrics_tiny_kernels.x2023.sqlite"
    json_only = tool.write("json_only.sqlite", both_forms.read_bytes())
    sqlite3.connect(json_only).execute("DROP TABLE GPU_METRICS")
    assert activity(json_only) == activity(both_forms)


def test_the_last_occurrence_inside_a_range(tool, corpus):
    selection = ["--range", "graphiler", "--range", "my_code_range", "--occurrence", "last"]
    assert len(tool.rows("events", corpus / "nsys" / "het_graphiler_hgt.sqlite", *selection)) == 44


def test_tagged_blocks(tool, corpus):
    arguments = [trace_named(corpus, "tagged_blocks"), "--each", "--tag", "[ludwig]"]
    expected = read_csv(corpus / "kineto/expected/tagged_blocks/blocks.csv")
    blocks, memory = tool.rows("ranges", *arguments), tool.rows("memory", *arguments)
    assert len(blocks) == len(memory) == len(expected) == 16
    for block, growth, answer in zip(blocks, memory, expected):
        assert (block["name"], block["occurrence"]) == (answer["tag"], int(answer["run"]))
        assert block["duration_ns"] == Decimal(answer["block_dur_us"]) * 1000
        assert block["op_cpu_ns"] == Decimal(answer["torch_cpu_time"]) * 1000
        assert block["oom_count"] == growth["oom_count"] == int(answer["num_oom_events"])
        for ours, theirs in (("max", "max"), ("mean", "average")):
            value = answer[f"torch_cpu_{theirs}_memory_used"]
            assert growth[f"growth_{ours}_bytes"] == (
                pytest.approx(float(value)) if value else None
            )


def test_memory_peaks(tool, corpus):
    for name, expected in expectations(corpus, "kineto/expected/*/exact.csv"):
        if expected[0]["peak_total_allocated"]:
            (peak,) = [
                r for r in tool.rows("memory", trace_named(corpus, name)) if r["device"] is not None
            ]
            live = tool.rows(
                "memory", trace_named(corpus, name), "--live", "--device", peak["device"]
            )
            assert (
                peak["peak_bytes"]
                == int(expected[0]["peak_total_allocated"])
                == sum(r["bytes"] for r in live)
            )


def test_steps_own_the_backward_pass(tool, corpus):
    arguments = ["ranges", trace_named(corpus, "a100_ddp_nccl_args"), "--match", "ProfilerStep"]
    (steps,) = tool.rows(*arguments)
    assert (steps["gpu_ops"], steps["gpu_ns"]) == (3774, 165_185_838)
    assert tool.rows(*arguments, "--same-thread")[0]["gpu_ops"] == 1401


def test_the_straggler_of_eight_ranks(tool, corpus):
    last = tool.rows("ranks", trace_named(corpus, "dlrm_8rank"))[7]
    assert (last["collectives"], last["last_arrivals"], last["delay_caused_ns"]) == (
        8,
        5,
        1_308_000,
    )
    found = tool.rows("findings", trace_named(corpus, "dlrm_8rank"))
    assert [row["rank"] for row in found if row["kind"] == "straggler"] == [7]


@pytest.mark.parametrize(("workers", "loading_ms", "idle_ms"), [(0, 286.9, 392.9), (4, 2.8, 187.1)])
def test_data_loading(tool, corpus, workers, loading_ms, idle_ms):
    path = trace_named(corpus, f"mid2021_resnet50_workers{workers}")
    activities = tool.rows("gaps", path, "--by", "host_activity")
    (loading,) = [row["total_ns"] for row in activities if "DataLoader" in row["host_activity"]]
    assert round(loading / 1e6, 1) == loading_ms
    assert round(sum(row["total_ns"] for row in activities) / 1e6, 1) == idle_ms
    kinds = [row["kind"] for row in tool.rows("findings", path)]
    assert kinds[0] == "data_loading" if workers == 0 else "data_loading" not in kinds
