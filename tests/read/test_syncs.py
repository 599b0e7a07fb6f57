"""Waits and event records reach the model with their calls, and survive an export."""

import json

import pytest
from support.timeline import trace_text, write_timeline

WAITS = """
world 2
rank 1
call cudaLaunchKernel 1..2 id=1
kernel a 5..20 id=1 stream=7
call cudaEventRecord 3..4 id=2
sync cudaStreamWaitEvent 5..6 id=3 stream=8 event=9 record=2 on=7
sync cudaStreamSynchronize 7..21 id=4 stream=8
sync cudaDeviceSynchronize 22..23 id=5
"""
EXPECTED = [
    ("cudaEventRecord", [[1, 0, 7, 9, 2]]),
    ("cudaStreamWaitEvent", [[0, 0, 8, 9, 2]]),
    ("cudaStreamSynchronize", [[0, 0, 8, None, None]]),
    ("cudaDeviceSynchronize", [[0, 0, None, None, None]]),
]


def syncs_of(tool, path):
    events = json.loads(tool.run("export", path).stdout)["traceEvents"]
    return [(e["name"], e["args"]["syncs"]) for e in events if "syncs" in e.get("args", {})]


@pytest.mark.parametrize("suffix", [".json", ".sqlite"])
def test_syncs_are_read_and_exported(tool, tmp_path, suffix):
    source = write_timeline(tmp_path / f"in{suffix}", WAITS)
    assert syncs_of(tool, source) == EXPECTED
    tool.run("export", source, "-o", tmp_path / "out.json")
    assert syncs_of(tool, tmp_path / "out.json") == EXPECTED


def test_a_record_is_kept_once_and_on_its_own_gpu(tool, tmp_path):
    text = """
    call cudaLaunchKernel 1..2 id=1
    kernel a 5..20 id=1 stream=7
    kernel b 25..30 stream=8 device=1
    call cudaEventRecord 3..4 id=2
    sync cudaStreamWaitEvent 5..6 id=3 device=1 stream=8 event=9 record=2 on=7
    sync cudaEventSynchronize 7..21 id=4 event=9 record=2 on=7
    """
    found = syncs_of(tool, write_timeline(tmp_path / "in.json", text))
    assert [rows for _, rows in found] == [
        [[1, 0, 7, 9, 2]],
        [[0, 1, 8, 9, 2]],
        [[0, 0, None, 9, 2]],
    ]


def test_a_record_event_is_read(tool, tmp_path):
    trace = json.loads(trace_text("call cudaEventRecord 3..4 id=2\nkernel a 5..20"))
    args = {"event_id": 9, "stream": 7, "correlation": 2, "device": 0}
    trace["traceEvents"].append({"ph": "X", "cat": "cuda_event", "ts": 0, "dur": 0, "args": args})
    (tmp_path / "in.json").write_text(json.dumps(trace))
    assert syncs_of(tool, tmp_path / "in.json") == EXPECTED[:1]


@pytest.mark.parametrize(("device", "delay"), [(1, 0), (0, 1), (0, 0)])
def test_merged_processes_keep_their_own_syncs(tool, tmp_path, device, delay):
    text = "".join(
        f"""
        call cudaLaunchKernel 1..2 id={pid} pid={pid}
        kernel a 5..20 id={pid} stream={stream} device={gpu}
        sync wait{pid} {7 + late}..21 id=2 stream={stream} device={gpu} pid={pid}
        """
        for pid, stream, gpu, late in [(100, 7, 0, 0), (200, 8, device, delay)]
    )
    assert syncs_of(tool, write_timeline(tmp_path / "in.json", text)) == [
        ("wait100", [[0, 0, 7, None, None]]),
        ("wait200", [[0, device, 8, None, None]]),
    ]
