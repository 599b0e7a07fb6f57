"""Giving our columns the names, and the units, that other tools expect."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Optional

# For each key: its column, and its unit in the column's own, or None if they are the same.
Keys = Mapping[str, tuple[str, Optional[float]]]

MICROSECOND = 1e3
SECOND = 1e9
MEBIBYTE = 2.0**20


def renamed(row: Mapping[str, Any], keys: Keys, fill: str = "") -> dict[str, Any]:
    """What is unknown has no key. `fill` takes the place of {} in the keys."""
    return {
        key.format(fill): row[column] / unit if unit else row[column]
        for key, (column, unit) in keys.items()
        if row[column] is not None
    }
