"""This module defines `load`, `diff` and Run, which has a method for each analysis."""

from __future__ import annotations

import inspect
import os
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _analyse, _cluster
from ._errors import ChangedError, UsageError
from ._files import Path
from ._options import ANALYSES, NARROW, is_collection, keyword_of, settings_of
from ._resource_usage import resource_usage
from ._table import Table

__version__ = _analyse.version

DEFAULT_BUDGET = 10**9  # bytes


class Run:
    """A Run holds loaded profiles. Each command is a method with the same options."""

    def __init__(
        self, inputs: Any, executor: Any, memory_budget: int, options: dict[str, Any]
    ) -> None:
        self._sources = as_list(inputs)  # keeps torch profilers, and so their trace files, alive
        self.paths = [path_of(source) for source in self._sources]
        self._executor = executor
        self._cache = _analyse.new_cache(int(memory_budget))
        self._inputs = [os.fsencode(path) for path in self.paths]
        self._settings = settings_of("summary", options)
        self._files = _analyse.Query(self._inputs, None, self._settings).files()

    def __repr__(self) -> str:
        return f"<gputally.Run of {len(self._files):,} file{'s' * (len(self._files) != 1)}>"

    @property
    def cached_bytes(self) -> int:
        """The approximate memory, in bytes, that the cached profiles take."""
        return _analyse.cached_bytes(self._cache)

    def _check_unchanged(self) -> None:
        for path, *loaded in self._files:
            status = os.stat(path) if os.path.exists(path) else None
            if not status or [status.st_size, status.st_mtime_ns] != loaded:
                raise ChangedError(
                    f"{os.fsdecode(path)} has changed since it was loaded; load it again"
                )

    def _ask(
        self, analysis: str, options: dict[str, Any], output: Path | None = None
    ) -> _analyse.Query:
        self._check_unchanged()
        settings = [*self._settings, NARROW, *settings_of(analysis, options)]
        query = _analyse.Query(self._inputs, analysis, settings, self._cache)
        # `check` also reads duplicate files, which `load` skipped, so those would look new.
        if analysis != "check" and (new_files := set(query.files()) - set(self._files)):
            path = os.fsdecode(min(new_files)[0])
            raise ChangedError(f"{path} has appeared since its folder was loaded; load it again")
        if output is not None:
            query.execute(os.fsencode(output))
        elif self._executor is not None and query.units():
            _cluster.execute(query, self._executor, self._inputs, analysis, settings)
        else:
            query.execute()
        self._check_unchanged()
        return query

    def _table(self, analysis: str, /, **options: Any) -> Table:
        return Table._of_query(self._ask(analysis, options))

    def _save(self, analysis: str, path: Path, options: dict[str, Any]) -> list[dict[str, Any]]:
        return (
            self._ask(analysis, with_base_paths(options, self), path).tables()[0].rows(slice(None))
        )

    def sql(self, query: str, **options: Any) -> Table:
        """Runs a SQLite query over gpu_ops, calls, ranges, memory_events, samples and devices."""
        return self._table("sql", query=query, **options)

    def diff(self, base: Any, **options: Any) -> Table:
        """Compares this run with `base`. The table's `passed` is the outcome of `fail_above`."""
        return self._table("diff", **with_base_paths({"base": base, **options}, self))

    def report(self, path: Path, **options: Any) -> list[dict[str, Any]]:
        """Writes the HTML report, and returns the notes."""
        return self._save("report", path, options)

    def export(self, path: Path, **options: Any) -> list[dict[str, Any]]:
        """Writes a trace (.json, .json.gz), a .sqlite or a .folded file. Returns the notes."""
        return self._save("export", path, options)

    def resource_usage(self, tag: str = "") -> dict[str, list[dict[str, Any]]]:
        """Returns Ludwig's figures for each occurrence of the ranges that start with `tag`."""
        return resource_usage(self._table, tag)

    if TYPE_CHECKING:

        def __getattr__(self, analysis: str) -> Callable[..., Table]: ...


def add_method(analysis: str) -> None:
    def method(self: Run, **options: Any) -> Table:
        return self._table(analysis, **options)

    text, options = ANALYSES[analysis]
    method.__name__, method.__qualname__ = analysis, f"Run.{analysis}"
    method.__doc__ = "\n".join(
        [text, "", *(f"{keyword_of(name)}: {help}" for name, _, help in options)]
    )
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)] + [
        inspect.Parameter(
            keyword_of(name), inspect.Parameter.KEYWORD_ONLY, default=None if kind else False
        )
        for name, kind, _ in options
    ]
    method.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    setattr(Run, analysis, method)


for name in ANALYSES.keys() - vars(Run).keys():
    add_method(name)


def as_list(inputs: Any) -> list[Any]:
    return list(inputs) if is_collection(inputs) and not is_profiler(inputs) else [inputs]


def is_profiler(source: Any) -> bool:
    return hasattr(source, "export_chrome_trace")


def path_of(source: Any) -> str:
    path = os.fsdecode(os.path.abspath(export_trace(source) if is_profiler(source) else source))
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise UsageError(f"{path} is not a file or folder, and could not be read a second time")
    return path


def export_trace(profiler: Any) -> str:
    """Returns the trace's path. PyTorch exports only once, so the profiler keeps the file."""
    results = getattr(profiler, "profiler", None) or profiler
    if not hasattr(results, "_gputally_folder"):
        folder = tempfile.TemporaryDirectory(prefix="gputally-")
        try:
            profiler.export_chrome_trace(os.path.join(folder.name, "trace.json"))
        except (AssertionError, AttributeError, RuntimeError) as error:
            folder.cleanup()
            raise UsageError(
                "the profiler has not finished, or has saved its trace already; in that case, "
                f"load the saved file. PyTorch said: {error}"
            ) from error
        results._gputally_folder = folder
    return os.path.join(results._gputally_folder.name, "trace.json")


def with_base_paths(options: dict[str, Any], new: Run) -> dict[str, Any]:
    base = options.get("base")
    if isinstance(base, Run):
        if sorted(base._settings, key=repr) != sorted(new._settings, key=repr):
            raise UsageError(
                "options hold for both sides of a comparison, so load them with the same"
            )
        base._check_unchanged()
        return {**options, "base": base.paths}
    return options if base is None else {**options, "base": [path_of(s) for s in as_list(base)]}


def load(
    inputs: Any, *, executor: Any = None, memory_budget: int = DEFAULT_BUDGET, **options: Any
) -> Run:
    """Opens files, folders or finished `torch.profiler.profile` objects: one, or a list.

    Profiles are read by the first query, and cached while they fit in `memory_budget` bytes.
    `executor` is any `concurrent.futures` executor whose workers see the same files. `options`,
    such as `rules` or `log_timezone`, apply to every query, whose own selection narrows theirs.
    """
    return Run(inputs, executor, memory_budget, options)


def diff(base: Any, new: Any, **options: Any) -> Table:
    """Compares `new` with `base`. Each is a Run, or anything that `load` takes."""
    return (new if isinstance(new, Run) else load(new)).diff(base, **options)
