"""This module converts keyword arguments to the options of the C library's analyses."""

from __future__ import annotations

import contextlib
import keyword
import os
from collections.abc import Iterable, Mapping
from typing import Any, Optional

from . import _analyse
from ._errors import UsageError
from ._files import scratch_folder

Settings = list[tuple[Optional[str], Optional[bytes]]]
NARROW = (None, None)  # the settings after this narrow those before it
RULES_TEXT = "rules-text"  # a setting that holds what a rule file would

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
            settings.append((RULES_TEXT, spell_rules(value)))
            continue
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


def spell_rules(rules: Mapping[Any, Any]) -> bytes:
    """Each key is a category, or "CATEGORY (CLASS)". Its value is a pattern, or several."""
    lines = []
    for category, patterns in rules.items():
        for pattern in patterns if is_collection(patterns) else [patterns]:
            line = f'{category} = "{pattern}"'
            is_text = isinstance(category, str) and isinstance(pattern, str)
            if not (is_text and line.isprintable()) or "=" in category or line.strip()[0] == "#":
                raise UsageError(f"rules: {category!r} and {pattern!r} are no category and pattern")
            lines.append(line)
    return "\n".join(lines).encode()


def prepare(
    inputs: list[bytes], analysis: str | None, settings: Settings, cache: object = None
) -> _analyse.Query:
    """Returns a prepared query. Rules from a dict are a file for as long as preparing takes."""
    with contextlib.ExitStack() as folders:

        def rule_file(text: bytes | None) -> tuple[str, bytes]:
            path = os.path.join(folders.enter_context(scratch_folder()), "rules.txt")
            with open(path, "xb") as file:
                file.write(text or b"")
            return "rules", os.fsencode(path)

        settings = [rule_file(pair[1]) if pair[0] == RULES_TEXT else pair for pair in settings]
        return _analyse.Query(inputs, analysis, settings, cache)
