"""This module chooses which files go to a tracker, and adds the tables and figures about them."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import _analyse
from .._errors import NoMatchError, ReadError
from .._run import Run, load
from .._table import NOTES, Table
from .figures import INCOMPLETE, tracker_figures

TABLES = (
    "summary",
    "findings",
    "kernels",
    "copies",
    "calls",
    "ranges",
    "memory",
    "ranks",
    "devices",
)
PRIVATE_CONTENTS = {
    "capture_meta": "the command line and the host's name",
    "snapshot": "paths, with users' names",
    "smi_table": "a list of processes",
}
RESULTS = "gputally"


@dataclass
class Bundle:
    folder: Path  # holds the files to send
    summary: dict[str, float] = field(default_factory=dict)
    files: dict[str, int] = field(default_factory=dict)  # name -> size in bytes
    left_behind: dict[str, str] = field(default_factory=dict)  # name -> why it is not sent
    notes: list[dict[str, Any]] = field(default_factory=list)


def walk(folder: Path) -> Iterator[Path]:
    """Yields the files and links below `folder`. It skips hidden names and follows no links."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from walk(path)
        else:
            yield path


def reason_to_hold_back(format: str | None, is_log: int, may_be_private: int) -> str | None:
    if not format:
        return "not a profile"
    if format in PRIVATE_CONTENTS:
        return f"it has {PRIVATE_CONTENTS[format]}; --raw sends it"
    if may_be_private and not is_log:
        return "another profiler's file can hold variables and tokens; --raw sends it"
    return "the log holds other text too; --raw sends it" if may_be_private else None


def choose_files(folder: Path, bundle: Bundle, inputs: Path, sends_raw: bool) -> dict[str, str]:
    """Links what is to be analysed into `inputs`, and copies what is to be sent into the bundle.

    Returns the own name of each log that it renamed, by its new one.
    """
    logs = {}
    for path in walk(folder):
        name = path.relative_to(folder).as_posix()
        if path.is_symlink() or not path.is_file():
            bundle.left_behind[name] = (
                "links are not followed" if path.is_symlink() else "not a file"
            )
            continue
        format, is_log, may_be_private = _analyse.identify(str(path))
        reason = reason_to_hold_back(format, is_log, may_be_private)
        is_sent = format and (sends_raw or not reason)
        # The copy is analysed, so the results match what is sent even if the original grows.
        copy = bundle.folder / name
        if is_sent:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy)
        else:
            bundle.left_behind[name] = reason or ""
        # File names can hold a hostname, so unsent logs are renamed. The library renames the other
        # unsent files itself, because it first needs their names to group them.
        if is_log and not is_sent:
            alias = f"unsent-log-{len(bundle.left_behind)}"
            logs[alias] = path.name
            name = os.path.join(os.path.dirname(name), alias)
        (inputs / name).parent.mkdir(parents=True, exist_ok=True)
        (inputs / name).symlink_to(copy if is_sent else path)
    return logs


def add_results(run: Run, local: Run, bundle: Bundle) -> None:
    """`local` is the same run with its files' own names, for what only the user sees."""
    results = bundle.folder / RESULTS
    while results.exists():
        results = results.with_name(results.name + "_")
    results.mkdir()
    summary, devices = run.summary(), run.devices()
    bundle.summary = tracker_figures(summary, devices)
    if INCOMPLETE in bundle.summary:
        write_table(Table(summary._answer, NOTES), results / "notes.csv")
    if notes := notes_of(summary):
        bundle.notes = notes if local is run else notes_of(local.summary())
    for name in (*(f"{analysis}.csv" for analysis in TABLES), "report.html"):
        try:
            write_result(run, results / name)
        except (NoMatchError, ReadError) as error:  # as when a log does not fit the trace's clock
            reason = str(error)
            try:
                write_result(local, bundle.folder.with_name(name))  # outside what is sent
            except (NoMatchError, ReadError) as with_own_names:
                reason = str(with_own_names)
            bundle.left_behind[f"{results.name}/{name}"] = reason


def notes_of(table: Table) -> list[dict[str, Any]]:
    return [note for note in table.notes if note["kind"] != "passed_over"]


def write_table(table: Table, path: Path) -> None:
    path.write_text(_analyse.hide_paths(table.to_text("csv")), encoding="utf-8")


def write_result(run: Run, path: Path) -> None:
    if path.stem == "report":
        run.report(path)
    elif len(table := getattr(run, path.stem)()):
        write_table(table, path)


def make_bundle(folder: Path, scratch: Path, sends_raw: bool, options: dict[str, Any]) -> Bundle:
    if not folder.is_dir():
        raise ReadError(f"{folder} is not a folder")
    bundle = Bundle(scratch / "bundle")
    inputs = scratch / "inputs" / (folder.resolve().name or "profiles")
    bundle.folder.mkdir(parents=True)
    inputs.mkdir(parents=True)
    logs = choose_files(folder.resolve(), bundle, inputs, sends_raw)
    # Suggested commands show a path below the working folder in full, and other paths by their last
    # component. This prefix keeps the temporary folder's name out of the results.
    inputs = Path(f"/proc/self/root{inputs}")

    def with_own_names(message: str) -> str:
        return re.sub(r"unsent-log-\d+", lambda name: logs.get(name[0], name[0]), message)

    try:
        local = load(inputs, **options)
        run = local if sends_raw else load(inputs, hide_hosts=True, **options)
        local._cache = run._cache
        add_results(run, local, bundle)
    except ReadError as error:
        raise type(error)(with_own_names(str(error)).replace(str(inputs), str(folder))) from None
    for name, reason in bundle.left_behind.items():
        bundle.left_behind[name] = with_own_names(reason).replace(f"{inputs}/", "")
    for note in bundle.notes:
        note.update({key: with_own_names(note[key]) for key in ("file", "message") if note[key]})
    bundle.files = {
        path.relative_to(bundle.folder).as_posix(): path.stat().st_size
        for path in walk(bundle.folder)
    }
    return bundle
