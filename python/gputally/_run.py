"""This module defines `load`, `diff` and Run, which has a method for each analysis."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, overload

from . import _analyse
from ._answer import Answer
from ._errors import ChangedError, Error, UsageError
from ._files import Path, scratch_folder
from ._inputs import Inputs
from ._options import ANALYSES, NARROW, Settings, keyword_of, settings_of
from ._resource_usage import resource_usage
from ._table import NOTES, Table

if TYPE_CHECKING:
    from ._notebook import Report

__version__ = _analyse.version

DEFAULT_BUDGET = 10**9  # bytes


class Run:
    """A Run holds loaded profiles. Each command is a method with the same options."""

    def __init__(
        self, inputs: Any, executor: Any, memory_budget: int, options: dict[str, Any]
    ) -> None:
        self._inputs = Inputs(inputs)
        self._executor = executor
        self._budget = int(memory_budget)
        self._cache = _analyse.new_cache(self._budget)
        self._settings = settings_of("summary", options)
        query = _analyse.Query(self._inputs.encoded, None, self._settings, self._cache)
        self._files = query.files()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle names the files, and has neither the cached profiles nor the executor."""
        return {**vars(self), "_executor": None, "_cache": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._cache = _analyse.new_cache(self._budget)
        moved = self._inputs.moved
        self._files = [(moved.get(path, path), size, time) for path, size, time in self._files]

    def __copy__(self) -> Run:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> Run:
        """A run never changes, so even a deep copy shares the cache and the executor."""
        return self.__copy__()

    @property
    def paths(self) -> list[str]:
        """The absolute paths of the files, folders and patterns that were loaded."""
        return self._inputs.paths

    def __repr__(self) -> str:
        return f"<gputally.Run of {len(self._files):,} file{'s' * (len(self._files) != 1)}>"

    @property
    def cached_bytes(self) -> int:
        """The approximate memory, in bytes, that the cached profiles and SQL columns take."""
        return _analyse.cached_bytes(self._cache)

    def _check_unchanged(self) -> None:
        for path, size, modified_ns in self._files:
            try:
                status = os.stat(path)
                if (status.st_size, status.st_mtime_ns) == (size, modified_ns):
                    continue
            except OSError:
                pass
            raise ChangedError(
                f"{os.fsdecode(path)} has changed since it was loaded; load it again"
            )

    def _prepare(self, analysis: str, settings: Settings) -> _analyse.Query:
        """Preparing looks at every file, so only a surprise calls for a second look."""
        try:
            query = _analyse.Query(self._inputs.encoded, analysis, settings, self._cache)
        except Error:
            self._check_unchanged()
            raise
        if (files := query.files()) != self._files:
            self._check_unchanged()
            # `check` also reads duplicate files, which `load` skipped, so those would look new.
            if analysis != "check" and (new_files := set(files) - set(self._files)):
                path = os.fsdecode(min(new_files)[0])
                raise ChangedError(
                    f"{path} has appeared since its folder was loaded; load it again"
                )
        return query

    def _ask(self, analysis: str, options: dict[str, Any], output: Path | None = None) -> Answer:
        own_settings = settings_of(analysis, options)
        settings = [*self._settings, NARROW, *own_settings]
        query = self._prepare(analysis, settings)
        if output is not None:
            query.execute(os.fsencode(output))
        elif self._executor is not None and query.units():
            from . import _cluster

            _cluster.execute(query, self._executor, self._inputs.encoded, analysis, settings)
        else:
            query.execute()
        self._check_unchanged()
        return Answer(query, analysis, own_settings)

    def _table(self, analysis: str, /, **options: Any) -> Table:
        return Table(self._ask(analysis, options))

    def _save(self, analysis: str, path: Path, options: dict[str, Any]) -> list[dict[str, Any]]:
        return Table(self._ask(analysis, with_base_paths(options, self), path), NOTES).rows

    def sql(self, query: str, **options: Any) -> Table:
        """Runs a SQLite query over gpu_ops, calls, ranges, memory_events, samples and devices."""
        return self._table("sql", query=query, **options)

    def table(self, name: str, columns: Iterable[str] | None = None, **options: Any) -> Table:
        """Returns one of the tables of `sql`, which DuckDB, Polars and PyArrow take as it is."""
        names = [columns] if isinstance(columns, str) else columns
        chosen = "*" if names is None else ", ".join(map(quoted, names))
        if not chosen:
            raise UsageError("`columns` is empty; leave it out to get them all")
        return self.sql(f"SELECT {chosen} FROM {quoted(name)}", **options)

    def diff(self, base: Any, **options: Any) -> Table:
        """Compares this run with `base`. The table's `passed` is the outcome of `fail_above`."""
        return self._table("diff", **with_base_paths({"base": base, **options}, self))

    @overload
    def report(self, path: None = None, **options: Any) -> Report: ...
    @overload
    def report(self, path: Path, **options: Any) -> list[dict[str, Any]]: ...
    def report(self, path: Path | None = None, **options: Any) -> Any:
        """Writes the HTML report and returns the notes. Without a path, it shows in a notebook."""
        if path is not None:
            return self._save("report", path, options)
        from ._notebook import Report

        with scratch_folder() as folder:
            path = os.path.join(folder, "report.html")
            notes = self._save("report", path, options)
            with open(path, encoding="utf-8") as file:
                return Report(file.read(), notes)

    def export(self, path: Path, **options: Any) -> list[dict[str, Any]]:
        """Writes a trace (.json, .json.gz), a .sqlite or a .folded file. Returns the notes."""
        return self._save("export", path, options)

    def resource_usage(self, tag: str = "") -> dict[str, list[dict[str, Any]]]:
        """Returns Ludwig's figures for each occurrence of the ranges that start with `tag`."""
        return resource_usage(self._table, tag)

    if TYPE_CHECKING:

        def __getattr__(self, analysis: str) -> Callable[..., Table]: ...


def quoted(name: str) -> str:
    """In double quotes, SQLite would take the name of an unknown column for text."""
    return "`" + name.replace("`", "``") + "`"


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


def with_base_paths(options: dict[str, Any], new: Run) -> dict[str, Any]:
    base = options.get("base")
    if isinstance(base, Run):
        if sorted(base._settings, key=repr) != sorted(new._settings, key=repr):
            raise UsageError(
                "options hold for both sides of a comparison, so load them with the same"
            )
        base._check_unchanged()
        return {**options, "base": base.paths}
    return options if base is None else {**options, "base": Inputs(base).paths}


def load(
    inputs: Any, *, executor: Any = None, memory_budget: int = DEFAULT_BUDGET, **options: Any
) -> Run:
    """Opens files, folders, patterns or finished `torch.profiler.profile` objects: one, or a list.

    Profiles are read by the first query, and cached while they fit in `memory_budget` bytes.
    `executor` is any `concurrent.futures` executor whose workers see the same files. `options`,
    such as `rules` or `log_timezone`, apply to every query, whose own selection narrows theirs.
    """
    return Run(inputs, executor, memory_budget, options)


def diff(base: Any, new: Any, **options: Any) -> Table:
    """Compares `new` with `base`. Each is a Run, or anything that `load` takes."""
    return (new if isinstance(new, Run) else load(new)).diff(base, **options)
