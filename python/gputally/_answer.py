"""This module holds an executed query in a form that can be pickled."""

from __future__ import annotations

from typing import Any

from . import _analyse
from ._errors import ReadError
from ._options import Settings


class Answer:
    """`settings` are the query's own. With the analysis, they decide how its tables print."""

    def __init__(self, query: _analyse.Query, analysis: str, settings: Settings) -> None:
        self.query = query
        self.analysis = analysis
        self.settings = settings

    def __reduce__(self) -> tuple[Any, ...]:
        states = [(table.layout(), table.cells()) for table in self.query.tables(True)]
        recipe = self.analysis, self.settings, states, self.query.passed()
        return restore, (_analyse.version, recipe)


def restore(version: str, recipe: Any) -> Answer:
    # A command's layout relies on the columns that this release gives it.
    if version != _analyse.version:
        raise ReadError(
            f"the table was pickled by gputally {version}, and this is {_analyse.version}; "
            "to keep a table, save its rows or its data frame"
        )
    return Answer(_analyse.restore(*recipe), *recipe[:2])
