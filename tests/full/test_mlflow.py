"""publish to a real MLflow server on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from support.monitor import FIGURES, LOG

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


@pytest.fixture
def client(python, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    python.env.update(QUIET, MLFLOW_TRACKING_URI=f"http://127.0.0.1:{port}")
    command = (
        "mlflow server --workers 1 --backend-store-uri sqlite:///db --artifacts-destination files"
    )
    server = subprocess.Popen(
        [sys.executable, "-m", *command.split(), "--host", "127.0.0.1", "--port", str(port)],
        cwd=python.home,
        env=python.env,
        start_new_session=True,
    )
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if server.poll() is not None or not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.1)
        yield mlflow.MlflowClient(python.env["MLFLOW_TRACKING_URI"])
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_publishing_to_a_run_that_has_failed(python, client):
    run_id = client.create_run("0").info.run_id
    client.log_metric(run_id, "loss", 0.5)
    client.log_param(run_id, "lr", "0.1")
    client.set_terminated(run_id, "FAILED")
    before = client.get_run(run_id)
    python.write("p/smi.csv", LOG)
    for _ in range(2):
        python.run("publish", "p", "--mlflow", run_id)
    after = client.get_run(run_id)
    assert after.info == before.info and after.data.params == before.data.params
    assert after.data.metrics.items() >= {**FIGURES, "loss": 0.5}.items()
    assert len(client.get_metric_history(run_id, "profiling/gpu_util_max")) == 1
    artifact = f"profiling-{run_id}"
    assert after.data.tags == {
        **before.data.tags,
        "profiling_dir": "p",
        "profiling_artifact": artifact,
    }
    client.download_artifacts(run_id, artifact, str(python.home))
    assert (python.home / artifact / "smi.csv").read_text() == LOG
    assert (python.home / artifact / "gputally" / "report.html").exists()

    python.write("q/smi.csv", LOG.replace("80 %", "70 %"))
    python.run("publish", "q", "--mlflow", run_id)
    assert client.get_run(run_id).data.metrics["profiling/gpu_util_max"] == 70
    assert "not found" in python.run("publish", "p", "--mlflow", "0" * 32, status=1).stderr
    client.delete_run(run_id)
    assert "deleted" in python.run("publish", "p", "--mlflow", run_id, status=1).stderr
    assert len(client.search_runs(["0"], run_view_type=3)) == 1


def test_without_a_server_no_store_is_made(python):
    python.write("p/smi.csv", LOG)
    assert "MLFLOW_TRACKING_URI" in python.run("publish", "p", "--mlflow", "1", status=1).stderr
    assert os.listdir(python.folder) == ["p"]
