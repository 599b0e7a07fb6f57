"""This module converts table rows to the key names and units that other tools expect."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Optional

# This maps a key to its column, and to the number to divide the column by (None for no scaling).
Keys = Mapping[str, tuple[str, Optional[float]]]

MICROSECOND = 1e3
SECOND = 1e9
MEBIBYTE = 2.0**20


def renamed(row: Mapping[str, Any], keys: Keys, fill: str = "") -> dict[str, Any]:
    """Converts a row, leaving out unknown values. `fill` replaces {} in the keys."""
    return {
        key.format(fill): row[column] / unit if unit else row[column]
        for key, (column, unit) in keys.items()
        if row[column] is not None
    }
