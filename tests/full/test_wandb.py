"""These tests publish through the real W&B client, against a mock on loopback."""

import base64
import copy
import itertools
import json
import socket
import subprocess

import pytest
from support.monitor import FIGURES, LOG
from support.wandb_mock import WandbMock

KEY = "k" * 40
PATH = "team/proj/runs/abc123"


@pytest.fixture
def server(python):
    mock = WandbMock()
    python.write("bench/p/smi.csv", LOG)
    python.write("bench/meta.json", json.dumps({"wandb_run_url": f"{mock.url}/{PATH}"}))
    python.env.update(
        WANDB_BASE_URL=mock.url,
        WANDB_API_KEY=KEY,
        WANDB_ERROR_REPORTING="false",
        WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL=mock.url,
    )
    mock.before = copy.deepcopy((mock.config, mock.summary))
    yield mock
    mock.shutdown()


def publish(python, *arguments, **options):
    return python.run("publish", "bench/p", "--run-dir", "bench", *arguments, **options)


def values(config):
    return {key: entry["value"] for key, entry in config.items()}


def check_run_is_kept(server):
    config, summary = server.before
    assert values(server.config).items() >= values(config).items()
    assert server.summary.items() >= summary.items()
    assert not any({"complete", "exitcode"} & message.keys() for message in server.streamed)
    for upsert in server.upserts:
        assert not any(
            upsert.get(key) for key in ("state", "host", "program", "groupName", "sweep")
        )
        assert upsert.get("tags") in (None, ["old"]) and not upsert.get("displayName")


def test_results_are_added_and_the_run_stays_as_it_was(python, server):
    python.write("config-defaults.yaml", "stray:\n  value: 1\n")
    env = {"WANDB_TAGS": "new", "WANDB_NAME": "new", "WANDB_RUN_GROUP": "new", "WANDB_RUN_ID": "x"}
    done = publish(python, env=env)
    assert (
        done.stdout.startswith("Sent to wandb run team/proj/abc123") and "kept" not in done.stderr
    )
    check_run_is_kept(server)
    assert server.summary.items() >= FIGURES.items()
    added = {"profiling_dir": "p", "profiling_artifact": "profiling-abc123"}
    assert values(server.config) == {**values(server.before[0]), **added}
    (artifact,) = server.artifacts.values()
    names = [artifact[key] for key in ("artifactTypeName", "artifactCollectionName", "state")]
    assert names == ["profiling", "profiling-abc123", "COMMITTED"]
    assert server.uploads.keys() == {
        ".manifest",
        "smi.csv",
        "gputally/devices.csv",
        "gputally/report.html",
    }
    assert server.uploads["smi.csv"] == LOG.encode()
    assert "CreateRunFiles" not in server.operations()
    assert not any(str(python.folder.parent).encode() in body for _, _, body in server.requests)
    assert not list(python.folder.glob("wandb"))

    first = copy.deepcopy((server.config, server.summary, server.artifacts))
    server.uploads.clear()
    publish(python)
    assert (server.config, server.summary, server.artifacts) == first and not server.uploads


def test_the_key_goes_only_to_the_configured_server(python, server):
    with socket.create_server(("127.0.0.2", 0)) as other:
        done = publish(python, "--wandb", f"http://127.0.0.2:{other.getsockname()[1]}/{PATH}")
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert "the configured server, 127.0.0.1, was used" in done.stderr
    sent = {
        headers["Authorization"] for operation, headers, _ in server.requests if operation == "Run"
    }
    assert sent == {"Basic " + base64.b64encode(f"api:{KEY}".encode()).decode()}


def test_the_clients_proxy_for_https_is_used(python, server):
    """The proxy only listens, so nothing is sent on, and the upload fails."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        env = {
            "WANDB_BASE_URL": server.url.replace("http:", "https:"),
            "WANDB_HTTPS_PROXY": f"http://127.0.0.1:{proxy.getsockname()[1]}",
        }
        command = [python.program, "publish", "bench/p", "--run-dir", "bench"]
        with subprocess.Popen(command, cwd=python.folder, env={**python.env, **env}) as publishing:
            proxy.settimeout(60)
            try:
                with proxy.accept()[0] as connection:
                    assert connection.recv(100).startswith(b"CONNECT 127.0.0.1:")
            finally:
                publishing.terminate()


def test_an_unknown_run_is_an_error_and_no_new_run(python, server):
    done = publish(python, "--wandb", f"{server.url}/team/proj/runs/other", status=1)
    assert "run other failed" in done.stderr and not server.upserts


def test_a_missing_key_is_an_error_and_no_prompt(python, server):
    del python.env["WANDB_API_KEY"]
    assert "key" in publish(python, status=1).stderr.lower()
    assert not server.upserts


@pytest.mark.parametrize("status", [429, 503])
def test_passing_faults_are_retried(python, server, status):
    server.faults = {"CreateArtifact": iter([status]), "PUT": iter([status])}
    publish(python)
    assert [artifact["state"] for artifact in server.artifacts.values()] == ["COMMITTED"]
    assert server.operations().count("CreateArtifact") == 2


@pytest.mark.parametrize("operation", ["PUT", "CreateArtifact", "CommitArtifact", "UpsertBucket"])
def test_a_refusal_is_a_failure(python, server, operation):
    server.faults = {operation: itertools.repeat(403)}
    done = publish(python, status=1)
    assert "failed" in done.stderr and not done.stdout
    assert "profiling_artifact" not in server.config
    check_run_is_kept(server)


@pytest.mark.parametrize("operation", ["PUT", "Viewer"])
def test_there_is_a_deadline(python, server, operation):
    server.faults = {operation: itertools.repeat(503)}
    assert "deadline" in publish(python, "--deadline", 15, status=1).stderr
    check_run_is_kept(server)


@pytest.mark.parametrize("mode", ["offline", "disabled"])
def test_offline_touches_nothing_and_a_later_publish_works(python, server, mode):
    publish(python, env={"WANDB_MODE": mode})
    publish(python, "--dry-run")
    assert not server.requests
    publish(python, "--mode", "online", env={"WANDB_MODE": mode})
    assert server.summary.items() >= FIGURES.items()
