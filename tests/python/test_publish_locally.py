"""What `publish` computes, chooses and writes, short of any tracker."""

import gzip
import json
import os
from pathlib import Path

import gputally
import pytest
from gputally._publish.bundle import make_bundle
from pytest import approx
from support.monitor import FIGURES, LOG
from support.tool import ROOT

TRACE = gzip.decompress((ROOT / "examples" / "training" / "synthetic_rank0.json.gz").read_bytes())
URL = "https://wandb.ai/team/proj/runs/abc123"


def plan(python, **options):
    return gputally.publish(python.folder / "p", wandb=URL, dry_run=True, **options)


def test_figures_are_per_gpu_and_never_nan(python):
    python.write("p/smi.csv", LOG)
    summary = plan(python).summary
    assert summary.items() >= FIGURES.items()
    assert isinstance(summary["profiling/nvidia_smi_samples"], int)
    assert "profiling/gpu1/power_draw_w_mean" not in summary


def test_only_the_jobs_own_gpus_count_where_they_are_known(recorder):
    recorder.use_stand_ins("cupti", "nvml")
    recorder.record(
        "kernel:k:300000 sleep:400 kernel:ncclDevKernel_AllReduce:100000 sync", folder="p"
    )
    result = plan(recorder)
    assert (
        result.summary["profiling/gpu_util_mean"]
        == result.summary["profiling/gpu1/gpu_util_mean"]
        == 90
    )
    assert not any("gpu0" in key for key in result.summary)
    (row,) = recorder.rows("summary", "p")
    shares = [result.summary[f"profiling/gpu_{name}_pct"] for name in ("busy", "idle", "comm")]
    assert shares == approx([100 * ns / row["span_ns"] for ns in (4e8, row["idle_ns"], 1e8)])
    assert {file.name for file in recorder.files(folder="p")} < result.files.keys()
    assert list(result.left_behind) == ["capture_meta.json"]


def test_snapshots_and_tables_of_processes_are_sent_only_raw(python):
    python.write("p/memory.pickle", (ROOT / "tests" / "captures" / "oom.pickle").read_bytes())
    python.write(
        "p/smi.log",
        "| NVIDIA-SMI 550 |\n| 0 Demo On | 0:01:00.0 Off | 0 |\n"
        "| N/A 40C P0 100W / 300W | 1MiB / 9MiB | 20% Default |\n+---+\n",
    )
    result = plan(python)
    assert "paths" in result.left_behind["memory.pickle"]
    assert "processes" in result.left_behind["smi.log"]
    assert result.summary["profiling/gpu_util_mean"] == 20
    assert {"memory.pickle", "smi.log"} <= plan(python, raw=True).files.keys()


def test_files_are_chosen_by_content(python):
    python.write("p/deep/harmless.txt", LOG)
    python.write("p/nvidia_smi.csv", TRACE)
    python.write("p/slurm.out", f"HF_TOKEN=secret\n{LOG}")
    python.write(
        "p/hosts.csv",
        "".join(
            f"{line}, {'node7' if i else 'hostname'}\n" for i, line in enumerate(LOG.splitlines())
        ),
    )
    python.write("p/id_rsa.gtl.csv", "secret")
    python.write("outside/smi.csv", LOG.replace("80 %", "99 %"))
    (python.folder / "p" / "link.csv").symlink_to("../outside/smi.csv")
    (python.folder / "p" / "folder").symlink_to("../outside")
    result = plan(python)
    never = {"id_rsa.gtl.csv", "link.csv", "folder"}
    assert [name for name in result.files if not name.startswith("gputally/")] == [
        "deep/harmless.txt"
    ]
    assert {"gputally/kernels.csv", "gputally/devices.csv"} <= result.files.keys()
    assert result.left_behind.keys() >= {*never, "nvidia_smi.csv", "slurm.out", "hosts.csv"}
    assert result.summary["profiling/gpu_util_max"] == 80
    raw = plan(python, raw=True)
    assert {"nvidia_smi.csv", "slurm.out", "hosts.csv"} <= raw.files.keys()
    assert not never & raw.files.keys()


@pytest.mark.parametrize(
    ("meta", "arguments", "artifact"),
    [
        ({}, [], None),
        ({"run_id": "my run/1"}, [], "profiling-my-run-1"),
        ({"wandb_run_url": URL}, ["--mode", "offline"], "profiling-abc123"),
        ({"wandb_run_url": URL}, ["--mode", "disabled", "--artifact-name", "mine"], "mine"),
    ],
)
def test_without_an_upload_the_figures_still_go_into_meta_json(python, meta, arguments, artifact):
    meta = {"z": [1, "é", 10**30], **meta}
    path = python.write("bench/meta.json", json.dumps(meta))
    path.chmod(0o640)
    python.write("bench/profiling/smi.csv", LOG)
    done = python.run("publish", "bench/profiling", "--run-dir", "bench", *arguments)
    assert "Nothing was sent" in done.stdout
    written = json.loads(path.read_text())
    assert written.pop("profiling_summary").items() >= FIGURES.items()
    assert list(written.items()) == [
        *meta.items(),
        ("profiling_dir", "profiling"),
        ("profiling_artifact", artifact),
    ]
    assert (sorted(os.listdir(path.parent)), path.stat().st_mode & 0o777) == (
        ["meta.json", "profiling"],
        0o640,
    )
    assert not os.listdir(python.home)


def test_a_dry_run_shows_everything_and_changes_nothing(python):
    path = python.write(
        "repo/bench/meta.json",
        json.dumps({"wandb_run_url": "http://h:1/prefix/team/proj/runs/abc123/logs?x=1"}),
    )
    before = path.read_text()
    python.write("repo/.git/HEAD", "")
    python.write("repo/out/p/smi\x1b.csv", LOG)
    printed = python.run(
        "publish", python.folder / "repo/out/p", "--run-dir", "repo/bench", "--dry-run"
    ).stdout
    for part in (
        "wandb run team/proj/abc123",
        "profiling_dir = out/p\n",
        "gpu_util_max = 80",
        "smi\\x1b.csv (",
    ):
        assert part in printed
    assert path.read_text() == before


def test_mistakes_are_refused(python):
    python.write("p/smi.csv", LOG)
    python.write("bad/meta.json", "{")
    python.write("empty/notes.txt", "x")
    for arguments, status, message in [
        (["p"], 2, "name the run"),
        (["p", "p", "--wandb", URL], 2, "one folder"),
        (["--wandb", URL], 2, "one folder"),
        (["p", "--wand", URL], 2, "no option --wand"),
        (["p", "--wandb", URL, "--deadline", "soon"], 2, "takes seconds"),
        (["p", "--wandb", URL, "--rules", "none"], 1, "none"),
        (["p", "--wandb", "https://wandb.ai/proj/runs/abc"], 2, "not a run's URL"),
        (["p", "--wandb", URL, "--mlflow", "1"], 2, "one of"),
        (["p", "--mlflow", "1", "--mlflow", "2"], 2, "--mlflow takes one value"),
        (["p", "--wandb", URL, "--artifact-name", "../a"], 2, "artifact's name"),
        (["none", "--wandb", URL], 1, "not a folder"),
        (["p", "--run-dir", "bad"], 1, "is not JSON"),
        (["p", "--run-dir", "none"], 1, "cannot open"),
        (["empty", "--wandb", URL], 1, "gputally: empty: no file here"),
    ]:
        assert message in python.run("publish", *arguments, "--dry-run", status=status).stderr


def test_results_name_no_host_and_no_file_that_stays_behind(python, monkeypatch):
    header, *rows = LOG.splitlines()
    python.write(
        "p/gpu-node7.csv", f"{header}, hostname\n" + "".join(f"{row}, node7\n" for row in rows)
    )
    python.write("p/node7_1234.pt.trace.json", TRACE)
    python.write("p/node7_cut.json", TRACE[:5000])
    python.write("p/node7.txt", "notes")
    python.write("p/mixed.csv", LOG.replace("40 %", "+ export TOKEN=node7"))
    monkeypatch.chdir(python.folder)
    sent = []
    for scratch in (python.folder / "first", python.folder / "second"):
        files = make_bundle(Path("p"), scratch, False, {}).files
        sent.append({name: (scratch / "bundle" / name).read_bytes() for name in files})
    assert sent[0] == sent[1] and {"gputally/report.html", "gputally/devices.csv"} <= sent[0].keys()
    assert not any(b"node7" in content for content in sent[0].values())


def test_without_a_run_a_missing_profile_is_no_failure(python):
    path = python.write("bench/meta.json", "{}")
    assert "not a folder" in python.run("publish", "bench/none", "--run-dir", "bench").stderr
    assert json.loads(path.read_text())["profiling_summary"] == {}


@pytest.mark.parametrize("status", [0, 3])
def test_a_run_that_failed_is_published_as_such(recorder, status):
    recorder.use_stand_ins("cupti", "nvml")
    recorder.record(f"kernel:k sync exit:{status}", folder="p", status=status)
    result = plan(recorder)
    assert result.summary.get("profiling/run_failed") == (1 if status else None)
    assert [note["kind"] for note in result.notes] == ["failed_run"] * bool(status)


def test_a_note_without_a_file_has_no_empty_name(python):
    python.write("p/a.json", TRACE)
    printed = python.run("publish", "p", "--mlflow", "abc", "--dry-run").stderr
    assert "note: ranks are missing" in printed


def test_a_cut_input_is_named_to_the_user_and_admitted_to_the_tracker(python):
    python.write("p/node7.json", TRACE)
    assert "profiling/incomplete" not in plan(python).summary
    python.write("p/node7.json", TRACE[: len(TRACE) // 2])
    python.write("p/node8.csv", f"HF_TOKEN=secret\n{LOG}2026/01/")
    bundle = make_bundle(python.folder / "p", python.folder / "scratch", False, {})
    assert bundle.summary["profiling/incomplete"] == 1
    assert {note["file"] for note in bundle.notes} >= {"node7.json", "node8.csv"}
    assert "unsent" not in str([bundle.notes, bundle.left_behind])
    notes = (bundle.folder / "gputally" / "notes.csv").read_text()
    assert "cut,1,unsent-1," in notes and "node" not in notes


@pytest.mark.parametrize("raw", [False, True])
def test_published_tables_hold_no_absolute_path(python, raw):
    python.write("p/a.json", TRACE.replace(b'"forward"', b'"/home/ann/net.py:forward"'))
    results = make_bundle(python.folder / "p", python.folder / "s", raw, {}).folder / "gputally"
    assert ".../net.py:forward," in (results / "ranges.csv").read_text()
    assert not any("/home/ann" in path.read_text() for path in results.iterdir())
