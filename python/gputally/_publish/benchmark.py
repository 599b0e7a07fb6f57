"""A benchmark's folder, whose meta.json names its W&B run and gains our results."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from .._errors import ReadError
from .._files import write_whole


def read_meta(run_dir: Path) -> dict[str, Any]:
    path = run_dir / "meta.json"
    try:
        meta = json.loads(path.read_bytes())
    except OSError as error:
        raise ReadError(f"{path}: cannot open: {error.strerror}") from error
    except ValueError as error:
        raise ReadError(f"{path} is not JSON: {error}") from error
    if not isinstance(meta, dict):
        raise ReadError(f"{path} does not hold a JSON object")
    return meta


def update_meta(run_dir: Path, keys: dict[str, Any]) -> None:
    # Read anew: the analysis may have taken a while.
    text = json.dumps({**read_meta(run_dir), **keys}, indent=2, ensure_ascii=False) + "\n"
    try:
        write_whole(run_dir / "meta.json", text.encode(errors="backslashreplace"))
    except OSError as error:
        raise ReadError(f"{run_dir / 'meta.json'}: cannot write: {error.strerror}") from error


def shown_folder(folder: Path, run_dir: Path | None) -> str:
    """Relative to the repository that holds it, else to the benchmark; else its name alone."""
    folder = folder.resolve()
    for parent in (folder, *folder.parents):
        if (parent / ".git").exists():
            return os.path.relpath(folder, parent)
    # Climbing to the root and down again would spell out the absolute path.
    if run_dir and os.path.commonpath([folder, run_dir.resolve()]) != folder.anchor:
        return os.path.relpath(folder, run_dir.resolve())
    return folder.name
