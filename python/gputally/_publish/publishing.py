"""This module defines `publish`, which finds the run, makes the bundle and has it uploaded."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.parse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._errors import PublishError, ReadError, UsageError
from .._files import Path as PathLike
from .benchmark import read_meta, shown_folder, update_meta
from .bundle import Bundle, make_bundle

MODES = ("online", "offline", "disabled")
MODE_ALIASES = {"dryrun": "offline", "run": "online", "shared": "online"}  # WANDB_MODE allows these
DEFAULT_DEADLINE = 600  # seconds
ARTIFACT_NAME = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}")
RUN_PATH = re.compile(r"(?:/.*?)??/(?P<entity>[^/]+)/(?P<project>[^/]+)/runs/(?P<id>[^/]+)(?:/.*)?")


@dataclass
class Publication:
    """A Publication describes what `publish` sent, or would have sent."""

    run: dict[str, str] | None  # "tracker" and "id"; for W&B also "entity", "project" and "host"
    summary: dict[str, float]
    config: dict[str, str | None]
    files: dict[str, int]  # name in the artifact -> size in bytes
    left_behind: dict[str, str]  # name -> why it is not sent
    notes: list[dict[str, Any]]
    is_sent: bool = False
    warnings: list[str] = field(default_factory=list)


def parse_wandb_url(url: object) -> dict[str, str]:
    """Accepts a path prefix before the entity, and a subpage such as /overview after the id."""
    with contextlib.suppress(ValueError):
        parts = urllib.parse.urlsplit(url.strip() if isinstance(url, str) else "")
        found = RUN_PATH.fullmatch(parts.path)
        if found and parts.hostname and parts.scheme in ("http", "https"):
            names = {key: urllib.parse.unquote(name) for key, name in found.groupdict().items()}
            return {"tracker": "wandb", "host": parts.hostname, **names}
    raise UsageError(f"{url!r} is not a run's URL, as in https://wandb.ai/ENTITY/PROJECT/runs/ID")


def upload(request: dict[str, Any], scratch: Path, deadline: float) -> list[str]:
    """Returns warnings. The client can retry for days, so it runs in a process that we can kill."""
    tracker = request["run"]["tracker"]
    if not importlib.util.find_spec(tracker):
        raise PublishError(f"the {tracker} client is missing: pip install 'gputally[{tracker}]'")
    outcome = scratch / "outcome.json"
    # The last fifth of the time is reserved for restoring the keys that resuming a W&B run changes.
    request.update(scratch=str(scratch), give_up_at=time.time() + 0.8 * deadline, deadline=deadline)
    with (
        (scratch / "client.log").open("w+", errors="replace") as log,
        subprocess.Popen(
            [sys.executable, Path(__file__).with_name("upload.py"), outcome],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as client,
    ):
        try:
            client.communicate(json.dumps(request).encode(), deadline)
        except subprocess.TimeoutExpired:
            raise PublishError(
                f"{tracker} did not answer before the deadline of {deadline:g} s"
            ) from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(client.pid, signal.SIGKILL)
        log.seek(0)
        result = (
            json.loads(outcome.read_text()) if outcome.exists() else {"error": log.read()[-500:]}
        )
    if "error" in result:
        raise PublishError(
            f"publishing to {tracker} run {request['run']['id']} failed: {result['error']}"
        )
    named, used = request["run"].get("host"), urllib.parse.urlsplit(result["server"]).hostname
    warnings = [result["warning"]] if "warning" in result else []
    if named and used not in (named, f"api.{named}"):
        warnings.append(f"the URL names {named}, but the configured server, {used}, was used")
    return warnings


def publish(
    folder: PathLike,
    *,
    run_dir: PathLike | None = None,
    wandb: str | None = None,
    mlflow: str | None = None,
    artifact_name: str | None = None,
    raw: bool = False,
    dry_run: bool = False,
    mode: str | None = None,
    deadline: float = DEFAULT_DEADLINE,
    **options: Any,
) -> Publication:
    """Attaches a folder's results to an existing run, as `gputally publish` does."""
    mode = mode or (None if mlflow else os.environ.get("WANDB_MODE")) or "online"
    mode = MODE_ALIASES.get(mode, mode)
    if mode not in MODES or not 0 < deadline <= 10**6:
        raise UsageError(f"the mode is one of {', '.join(MODES)}, and the deadline 10^6 s at most")
    if (wandb and mlflow) or not (wandb or mlflow or run_dir):
        raise UsageError("name the run with one of --wandb and --mlflow, or with --run-dir")
    if artifact_name and not ARTIFACT_NAME.fullmatch(artifact_name):
        raise UsageError("an artifact's name has up to 128 letters, digits, dashes, dots and _")
    benchmark = Path(run_dir) if run_dir else None
    meta = read_meta(benchmark) if benchmark else {}
    url = wandb or meta.get("wandb_run_url")
    run = {"tracker": "mlflow", "id": mlflow} if mlflow else parse_wandb_url(url) if url else None
    identity = meta.get("run_id") or (run and run["id"])
    if identity and not artifact_name:
        artifact_name = re.sub(r"[^A-Za-z0-9_.-]", "-", f"profiling-{identity}")[:128]
    config = {
        "profiling_dir": shown_folder(Path(folder), benchmark),
        "profiling_artifact": artifact_name,
    }

    with tempfile.TemporaryDirectory(prefix="gputally-") as scratch:
        warnings = []
        try:
            bundle = make_bundle(Path(folder), Path(scratch), raw, options)
        except ReadError as error:
            if run:
                raise
            # With nowhere to publish, a job script should not fail for want of a profile.
            bundle, warnings = Bundle(Path(scratch)), [str(error)]
        result = Publication(
            run, bundle.summary, config, bundle.files, bundle.left_behind, bundle.notes
        )
        result.warnings = warnings
        if benchmark and not dry_run:
            update_meta(benchmark, {**config, "profiling_summary": bundle.summary})
        if run and mode == "online" and not dry_run:
            request = {
                "run": run,
                "summary": bundle.summary,
                "config": config,
                "folder": str(bundle.folder),
            }
            result.warnings = upload(request, Path(scratch), deadline)
            result.is_sent = True
    return result
