"""From keyword arguments to the options of the registry."""

from __future__ import annotations

import keyword
import os
from collections.abc import Iterable, Mapping
from typing import Any, Optional

from . import _analyse

Settings = list[tuple[str, Optional[bytes]]]

ANALYSES = {name: (text, options) for name, text, options in _analyse.analyses()}


def keyword_of(option: str) -> str:
    return option.replace("-", "_") + "_" * keyword.iskeyword(option)


def settings_of(analysis: str, options: Mapping[str, Any]) -> Settings:
    kinds = {name: kind for name, kind, _ in ANALYSES[analysis][1]}
    settings: Settings = []
    for key, value in options.items():
        name = key.rstrip("_").replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            settings.append((name, None))
            continue
        is_many = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
        values = [spell(item, kinds.get(name)) for item in (value if is_many else [value])]
        # An empty list is refused by the library, rather than taken to mean everything.
        is_joined = kinds.get(name) == "LIST" or not values
        settings += [(name, item) for item in ([b",".join(values)] if is_joined else values)]
    return settings


def spell(value: Any, kind: str | None) -> bytes:
    if kind in ("FILE", "INPUT", "TABLE"):
        return os.fsencode(os.path.abspath(value))
    return os.fsencode(value if isinstance(value, bytes) else str(value))
