"""What the readers make of real files whose right values are known, and of real traces merged."""

import gzip
import json

import pytest


def test_mtia_waits_are_no_work(tool, corpus):
    (row,) = tool.rows("summary", corpus / "verdicts" / "mtia_inference.json.gz")
    assert (row["gpu_ops"], row["busy_ns"]) == (974, 421_661_824)


def test_jax_ranges_own_the_kernels_that_name_them(tool, corpus):
    path = corpus / "verdicts" / "jax_rocm_8gpu.trace.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    named = {
        int(event["args"]["correlation_id"]): event["args"]["hlo_op"]
        for event in events
        if event.get("name", "").endswith(".kd") and "hlo_op" in event["args"]
    }
    rows = tool.rows("events", path, "--top", 0)
    assert (len(rows), len(named)) == (235, 198)
    assert {r["correlation"]: r["range"] for r in rows if r["correlation"] in named} == named


def test_fsdp_annotations_are_user_ranges_and_operators_are_not(tool, corpus):
    rows = tool.rows("ranges", corpus / "verdicts" / "h100_offload_2gpu.sqlite", "--top", 0)
    assert sum(row["count"] for row in rows if row["name"].startswith("FSDP::")) == 236
    assert "detach_" not in [row["name"] for row in rows]


def label(event, rank):
    event["pid"] = f"[TP{rank:02}] {event['pid']}"


def offset(event, rank):
    if isinstance(event["pid"], int):
        event["pid"] += rank * 1_000_000


def collide(event, rank):
    if isinstance(event["pid"], int):
        event["pid"] = 500 if event["pid"] > 100 else 0
    if "device" in event.get("args", {}):
        event["args"]["device"] = 0


@pytest.mark.parametrize(
    ("change", "is_sorted"), [(label, True), (offset, False), (collide, False), (None, True)]
)
def test_a_merged_trace_gives_the_rows_of_its_sources(tool, corpus, change, is_sorted):
    sources = [corpus / "kineto" / "dlrm_8rank" / f"rank{rank}.json.gz" for rank in range(4)]
    events = []
    for rank, path in enumerate(sources):
        trace = json.loads(gzip.decompress(path.read_bytes()))
        for event in trace["traceEvents"] if change else []:
            change(event, rank)
        events += trace["traceEvents"]
    if is_sorted:
        events.sort(key=lambda event: event["ts"])
    merged = tool.write("merged.json", json.dumps({**trace, "traceEvents": events}))
    tool.run("export", merged, "-o", "again.json")
    for command, columns in [
        (["summary"], ["gpu_ops", "busy_ns", "comm_ns"]),
        (["kernels", "--by", "range", "--top", 0], ["range", "count", "total_ns"]),
    ]:
        expected, *found = (
            sorted([row[c] for c in columns] for row in tool.rows(*command, *inputs))
            for inputs in (sources, [merged], ["again.json"])
        )
        assert found == [expected, expected]
