"""This module turns what `load` is given into paths."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from ._errors import UsageError
from ._files import scratch_folder
from ._options import is_collection

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory


class Inputs:
    """The paths of a run. A pickle carries the files that lie in temporary folders."""

    def __init__(self, given: Any) -> None:
        self.paths: list[str] = []
        self.folders: list[TemporaryDirectory[str]] = []  # which live as long as they are listed
        self.moved: dict[bytes, bytes] = {}  # where unpickling has put each of their files
        for source in given if is_collection(given) and not is_profiler(given) else [given]:
            if is_profiler(source):
                self.folders.append(export_trace(source))
                source = os.path.join(self.folders[-1].name, "trace.json")
            self.paths.append(absolute_path(os.fsdecode(source)))

    @property
    def encoded(self) -> list[bytes]:
        return [os.fsencode(path) for path in self.paths]

    def __getstate__(self) -> tuple[list[str], dict[str, tuple[bytes, int]]]:
        folders = {folder.name for folder in self.folders}
        carried = {}
        for path in self.paths:
            if os.path.dirname(path) in folders:
                with open(path, "rb") as file:
                    carried[path] = file.read(), os.stat(path).st_mtime_ns
        return self.paths, carried

    def __setstate__(self, state: tuple[list[str], dict[str, tuple[bytes, int]]]) -> None:
        paths, carried = state
        self.folders, new_paths = [], {}
        for path, (content, modified_ns) in carried.items():
            self.folders.append(scratch_folder())
            new_paths[path] = os.path.join(self.folders[-1].name, os.path.basename(path))
            with open(new_paths[path], "xb") as file:
                file.write(content)
            os.utime(new_paths[path], ns=(modified_ns, modified_ns))
        self.paths = [new_paths.get(path, path) for path in paths]
        self.moved = {os.fsencode(old): os.fsencode(new) for old, new in new_paths.items()}


def absolute_path(path: str) -> str:
    if path.endswith("/") and not os.path.exists(path):  # a pattern that matches only folders
        return os.path.abspath(path) + "/"
    path = os.path.abspath(path)
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise UsageError(f"{path} is not a file or folder, and could not be read a second time")
    return path


def is_profiler(source: Any) -> bool:
    return hasattr(source, "export_chrome_trace")


def export_trace(profiler: Any) -> TemporaryDirectory[str]:
    """Returns the folder of trace.json. PyTorch exports only once, so the profiler keeps it too."""
    results = getattr(profiler, "profiler", None) or profiler
    if not hasattr(results, "_gputally_folder"):
        folder = scratch_folder()
        try:
            profiler.export_chrome_trace(os.path.join(folder.name, "trace.json"))
        except (AssertionError, AttributeError, RuntimeError) as error:
            folder.cleanup()
            raise UsageError(
                "the profiler has not finished, or has saved its trace already; in that case, "
                f"load the saved file. PyTorch said: {error}"
            ) from error
        results._gputally_folder = folder
    kept: TemporaryDirectory[str] = results._gputally_folder
    return kept
