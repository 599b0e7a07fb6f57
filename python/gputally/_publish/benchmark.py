"""This module reads a benchmark's meta.json, which names its W&B run, and adds results to it."""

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
    # The file is read again, because it may have changed during the analysis.
    text = json.dumps({**read_meta(run_dir), **keys}, indent=2, ensure_ascii=False) + "\n"
    try:
        write_whole(run_dir / "meta.json", text.encode(errors="backslashreplace"))
    except OSError as error:
        raise ReadError(f"{run_dir / 'meta.json'}: cannot write: {error.strerror}") from error


def shown_folder(folder: Path, run_dir: Path | None) -> str:
    """Returns the path relative to its git repository, or else to `run_dir`, or else its name."""
    folder = folder.resolve()
    for parent in (folder, *folder.parents):
        if (parent / ".git").exists():
            return os.path.relpath(folder, parent)
    # If the two share only the root, the relative path would reveal the absolute one.
    if run_dir and os.path.commonpath([folder, run_dir.resolve()]) != folder.anchor:
        return os.path.relpath(folder, run_dir.resolve())
    return folder.name
