"""This module converts keyword arguments to the options of the C library's analyses."""

from __future__ import annotations

import keyword
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Optional

from . import _analyse
from ._errors import UsageError

Settings = list[tuple[Optional[str], Optional[bytes]]]
NARROW = (None, None)  # the settings after this narrow those before it

REGISTRY = _analyse.analyses()
# This maps an analysis to its description and its options, as (name, value label, help).
ANALYSES = {name: (text, [option[:3] for option in options]) for name, text, options in REGISTRY}
# KINDS[analysis][option] is the option's kind, and whether it can be repeated.
KINDS = {name: {option[0]: option[3:] for option in options} for name, _, options in REGISTRY}


def keyword_of(option: str) -> str:
    return option.replace("-", "_") + "_" * keyword.iskeyword(option)


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def settings_of(analysis: str, options: Mapping[str, Any]) -> Settings:
    settings: Settings = []
    for key, value in options.items():
        name = key.rstrip("_").replace("_", "-")
        # A misspelt keyword goes on to the library whatever its value, to be refused there.
        if (value is None or value is False) and name in (*KINDS[analysis], "hide-hosts"):
            continue
        if name == "rules" and isinstance(value, Mapping):
            settings += [("rule", os.fsencode(rule)) for rule in spell_rules(value)]
            continue
        if isinstance(value, Mapping):
            value = [f"{target}={amount}" for target, amount in value.items()]
        if value is None or isinstance(value, bool):
            settings.append((name, None))
            continue
        kind, is_repeatable = KINDS[analysis].get(name, ("text", True))
        values = [spell(item, kind) for item in (value if is_collection(value) else [value])]
        # An empty list is passed as "", which the library refuses. Omitting it would select all.
        is_joined = kind == "list" or not values
        if len(values) > 1 and not (is_joined or is_repeatable):
            raise UsageError(f"{key} takes one value, not {len(values)}")
        settings += [(name, item) for item in ([b",".join(values)] if is_joined else values)]
    return settings


def spell(value: Any, kind: str) -> bytes:
    if kind == "path":
        return os.fsencode(os.path.abspath(value))
    return os.fsencode(value if isinstance(value, bytes) else str(value))


def spell_rules(rules: Mapping[Any, Any]) -> Iterator[str]:
    """Each key is a category, or "CATEGORY (CLASS)". Its value is a pattern, or several."""
    for category, patterns in rules.items():
        for pattern in patterns if is_collection(patterns) else [patterns]:
            if not (isinstance(category, str) and isinstance(pattern, str)) or "=" in category:
                raise UsageError(f"rules: {category!r} and {pattern!r} are no category and pattern")
            yield f'{category} = "{pattern}"'
