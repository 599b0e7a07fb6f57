"""This module defines Table, the result of a query."""

from __future__ import annotations

import functools
import itertools
import shutil
import sys
import types
from collections.abc import Iterator
from typing import Any

from ._answer import Answer

NOTES, FIRST = 0, 1  # positions among a query's tables
ROWS_PER_BATCH = 256  # that iteration makes at a time
NULL = -(2**63)  # GTL_NULL, which marks an unknown integer or boolean


class Table:
    """A Table is a query's result: rows with named columns, in base units. None means unknown.

    `tables` has any further tables by name. `passed` is False for a check or gate that failed.
    """

    def __init__(self, answer: Answer, position: int = FIRST) -> None:
        self._answer = answer
        self._position = position
        tables = answer.query.tables()
        self._table, self._notes = tables[position], tables[NOTES]
        self.columns: list[str] = [name for name, _ in self._table.columns()]
        self.passed = position != FIRST or answer.query.passed()
        further = range(FIRST + 1, len(tables)) if position == FIRST else ()
        self.tables: dict[str, Table] = {tables[i].name(): Table(answer, i) for i in further}

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return Table, (self._answer, self._position), state

    @functools.cached_property
    def rows(self) -> list[dict[str, Any]]:
        return self._table.rows(slice(None))

    @property
    def notes(self) -> list[dict[str, Any]]:
        """Lists what was repaired, lost or skipped in the inputs: kind, count, file and message."""
        return self._notes.rows(slice(None))

    def column(self, name: str) -> list[Any]:
        if name not in self.columns:
            raise KeyError(f"there is no column {name!r}; there are {', '.join(self.columns)}")
        return self._table.values(self.columns.index(name))

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if "rows" in vars(self):
            return iter(self.rows)
        starts = range(0, len(self), ROWS_PER_BATCH)
        return itertools.chain.from_iterable(self[i : i + ROWS_PER_BATCH] for i in starts)

    def __getitem__(self, key: int | slice | str) -> Any:
        """Returns rows by position, or a column by name."""
        if isinstance(key, str):
            return self.column(key)
        if "rows" in vars(self):  # the caller may have changed them
            return self.rows[key]
        if isinstance(key, slice):
            return self._table.rows(key)
        position = range(len(self))[key]
        return self._table.rows(slice(position, position + 1))[0]

    def to_pandas(self) -> Any:
        """Integers with nulls become pandas' nullable Int64, so no time is rounded."""
        import numpy
        import pandas

        def convert(kind: str, raw: bytearray, texts: list[str | None]) -> Any:
            cells = numpy.frombuffer(raw, "f8" if kind == "real" else "i8")
            if kind == "text":
                distinct = pandas.Series(texts)
                return pandas.Series(distinct.array.take(cells), dtype=distinct.dtype, copy=False)
            values = cells == 1 if kind == "boolean" else cells
            if kind == "real" or not (is_null := cells == NULL).any():
                return values
            nullable = (
                pandas.arrays.BooleanArray if kind == "boolean" else pandas.arrays.IntegerArray
            )
            return nullable(values, is_null)

        kinds = [kind for _, kind in self._table.columns()]
        columns = (convert(kind, *cells) for kind, cells in zip(kinds, self._table.cells()))
        frame = pandas.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns = self.columns
        return frame

    def to_polars(self) -> Any:
        import polars

        def stream(requested_schema: object = None) -> object:
            return self._table.arrow_stream(True)

        return polars.DataFrame(types.SimpleNamespace(__arrow_c_stream__=stream))

    def to_text(self, format: str = "text") -> str:
        """Formats all rows as the command would, as "text", "csv", "json" or "md"."""
        return self._table.render(format, shutil.get_terminal_size((100, 24)).columns, True, True)

    def __arrow_c_schema__(self) -> object:
        return self._table.arrow_schema()

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._table.arrow_schema(), self._table.arrow_array()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.arrow_stream(False)

    def __repr__(self) -> str:
        is_unicode = (getattr(sys.stdout, "encoding", None) or "utf").lower().startswith("utf")
        width = shutil.get_terminal_size((100, 24)).columns
        return self._table.render("text", width, is_unicode, False).rstrip("\n")

    def _repr_html_(self) -> str:
        from . import _notebook

        return _notebook.as_html(self)
