"""`publish` runs this script, which hands the request on standard input to a tracker's client."""

from __future__ import annotations

import concurrent.futures
import json
import os
import signal
import sys
import time
from typing import Any

# Only variables that start like these are kept: they say how to reach the server. Others, such as
# WANDB_NAME or WANDB_TAGS, are meant for another run, and would change this one.
WANDB_ACCESS = (
    "WANDB_API_KEY",
    "WANDB_BASE_URL",
    "WANDB_CONFIG_DIR",
    "WANDB_CREDENTIALS_FILE",
    "WANDB_HTTP_",
    "WANDB_HTTPS_PROXY",
    "WANDB_IDENTITY_TOKEN_FILE",
    "WANDB_INSECURE_DISABLE_SSL",
    "WANDB_X_PROXIES",
    "WANDB__PROXIES",
    "WANDB_X_EXTRA_HTTP_HEADERS",
    "WANDB__EXTRA_HTTP_HEADERS",
    "WANDB_DIR",
)


def add_by_resuming(request: dict[str, Any]) -> None:
    """Resumes the run to upload to it, because W&B adds artifacts only to an active run."""
    import wandb

    target = request["run"]
    settings = wandb.Settings(
        mode="online",
        program="",
        x_primary=False,
        x_update_finish_state=False,
        x_disable_stats=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
        disable_git=True,
        save_code=False,
        console="off",
        silent=True,
    )
    run = wandb.init(
        entity=target["entity"],
        project=target["project"],
        id=target["id"],
        resume="must",
        dir=request["scratch"],
        settings=settings,
    )
    try:
        artifact = wandb.Artifact(request["config"]["profiling_artifact"], type="profiling")
        # W&B stores this path in the manifest. Going through /proc hides the real folder's name.
        artifact.add_dir(
            f"/proc/{os.getpid()}/cwd/{os.path.basename(request['folder'])}",
            skip_cache=True,
            policy="immutable",
        )
        run.log_artifact(artifact).wait()  # without wait(), a refused upload goes unreported
        run.config.update(request["config"], allow_val_change=True)
        run.summary.update(request["summary"])
    finally:
        run.finish()


def to_wandb(request: dict[str, Any]) -> dict[str, str]:
    for name in list(os.environ):
        if name.startswith("WANDB_") and not name.startswith(WANDB_ACCESS):
            del os.environ[name]
    scratch = request["scratch"]
    os.environ.update(
        WANDB_ERROR_REPORTING="false", WANDB_DATA_DIR=scratch, WANDB_CACHE_DIR=scratch
    )
    import wandb

    outcome = {"server": wandb.setup().settings.base_url}
    os.chdir(scratch)  # W&B would add a config-defaults.yaml in the working folder to the run
    # Resuming rewrites `_wandb` and `_runtime`, drops `_step`, and does not report a refused
    # summary. So we read the run first, and afterwards write it back with our keys added.
    try:
        before = wandb.Api().run("{entity}/{project}/{id}".format(**request["run"]))
        before.summary.keys()  # the summary is fetched on first use
    except Exception as error:  # if the run or the API key is wrong, resuming will report it
        before = None
        outcome["warning"] = f"W&B's own keys, such as _runtime, could not be kept: {error}"
    resumed = concurrent.futures.ThreadPoolExecutor().submit(add_by_resuming, request)
    try:
        resumed.result(max(request["give_up_at"] - time.time(), 0))
        if before:
            before.config.update(request["config"])
            before.summary.update(request["summary"])
    except concurrent.futures.TimeoutError:
        raise TimeoutError("the upload did not end before the deadline") from None
    finally:
        if before:
            before.update()
    return outcome


def to_mlflow(request: dict[str, Any]) -> dict[str, str]:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow
    from mlflow.entities import Metric, RunTag

    # Without a tracking URI, the client would create an empty store in the working folder.
    if not mlflow.is_tracking_uri_set() and not any(map(os.path.exists, ("mlflow.db", "mlruns"))):
        raise LookupError("MLFLOW_TRACKING_URI is not set")
    client = mlflow.MlflowClient()
    run_id = request["run"]["id"]
    known = client.get_run(run_id).data.metrics
    client.log_artifacts(run_id, request["folder"], request["config"]["profiling_artifact"])
    now = int(time.time() * 1000)
    metrics = [
        Metric(key, value, now, 0)
        for key, value in request["summary"].items()
        if known.get(key) != value
    ]
    # The config is sent as tags, because MLflow does not let a parameter's value change.
    client.log_batch(
        run_id,
        metrics,
        tags=[RunTag(*item) for item in request["config"].items()],
        synchronous=True,
    )
    return {"server": mlflow.get_tracking_uri()}


def main() -> None:
    del sys.path[0]  # or the modules in this folder could shadow the client's imports
    request = json.load(sys.stdin)
    signal.alarm(int(request["deadline"]) + 2)  # in case the parent is killed
    try:
        outcome = (to_wandb if request["run"]["tracker"] == "wandb" else to_mlflow)(request)
    except Exception as error:  # an uncaught exception would make W&B mark the run as failed
        outcome = {"error": str(error) or repr(error)}
    with open(sys.argv[1], "w") as file:
        json.dump(outcome, file)
    os._exit(0)  # the client's exit handlers would wait for an upload that hangs


if __name__ == "__main__":
    main()
