from __future__ import annotations

import functools
import itertools
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from . import _analyse, _notebook

SHOWN_ROWS = 20
ROWS_PER_BATCH = 256  # that iteration makes at a time
NULL = -(2**63)  # GTL_NULL, which marks an unknown integer or boolean


class Table:
    """A Table is a query's result: rows with named columns, in base units. None means unknown.

    `tables` has any further tables by name. `passed` is False for a check or gate that failed.
    """

    def __init__(self, table: _analyse.Table, notes: _analyse.Table, passed: bool = True) -> None:
        self._table = table
        self._notes = notes
        self.passed = passed
        self.tables: dict[str, Table] = {}
        self.columns: list[str] = [name for name, _ in table.columns()]

    @classmethod
    def _of_query(cls, query: _analyse.Query) -> Table:
        notes, first, *further = query.tables()
        table = cls(first, notes, query.passed())
        table.tables = {other.name(): cls(other, notes) for other in further}
        return table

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

        def convert(index: int, kind: str) -> Any:
            if kind == "text":
                return pandas.Series(self._table.values(index), dtype=None if len(self) else object)
            cells = numpy.frombuffer(self._table.cells(index), "f8" if kind == "real" else "i8")
            values = cells == 1 if kind == "boolean" else cells
            if kind == "real" or not (cells == NULL).any():
                return values
            nullable = (
                pandas.arrays.BooleanArray if kind == "boolean" else pandas.arrays.IntegerArray
            )
            return nullable(values, cells == NULL)

        kinds = [kind for _, kind in self._table.columns()]
        frame = pandas.DataFrame({i: convert(i, kind) for i, kind in enumerate(kinds)}, copy=False)
        frame.columns = self.columns
        return frame

    def to_polars(self) -> Any:
        import polars

        return polars.DataFrame(self)

    def to_text(self, format: str = "text") -> str:
        """Formats all rows as the command would, as "text", "csv", "json" or "md"."""
        return self._table.render(format, shutil.get_terminal_size((100, 24)).columns, True, True)

    def __arrow_c_schema__(self) -> object:
        return self._table.arrow_schema()

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._table.arrow_schema(), self._table.arrow_array()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.arrow_stream()

    def __repr__(self) -> str:
        is_unicode = (getattr(sys.stdout, "encoding", None) or "utf").lower().startswith("utf")
        width = shutil.get_terminal_size((100, 24)).columns
        return self._table.render("text", width, is_unicode, False).rstrip("\n")

    def _repr_html_(self) -> str:
        return _notebook.as_html(self._table, self._notes, SHOWN_ROWS)
