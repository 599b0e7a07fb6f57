"""This module carries out `gputally publish`, once the native program has parsed its options."""

from __future__ import annotations

import signal
import sys
from typing import Any

from .._errors import Error, UsageError
from .._options import KINDS, keyword_of
from .publishing import DEFAULT_DEADLINE, Publication, publish


def keywords_of(words: list[str]) -> dict[str, Any]:
    """Each word is `NAME=VALUE`, or the name of a flag."""
    options: dict[str, Any] = {}
    for name, sign, value in (word.partition("=") for word in words):
        if name in KINDS["summary"]:
            options.setdefault(keyword_of(name), []).append(value)
        else:
            options[keyword_of(name)] = value if sign else True
    try:
        options["deadline"] = float(options.get("deadline", DEFAULT_DEADLINE))
    except ValueError:
        raise UsageError(f"--deadline takes seconds, not {options['deadline']!r}") from None
    return options


def printable(line: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def describe(result: Publication, is_dry: bool) -> list[str]:
    run = result.run
    name = run and "/".join(run[key] for key in ("entity", "project", "id") if key in run)
    target = f"{run['tracker']} run {name}" if run else "no run, as meta.json has no wandb_run_url"
    verb = "Sent" if result.is_sent else "Would send"
    is_upload = result.is_sent or is_dry
    lines = [f"{verb} to {target}:" if is_upload else f"Nothing was sent ({target}). The results:"]
    lines += [f"  {key} = {value:.6g}" for key, value in result.summary.items()]
    lines += [f"  {key} = {value}" for key, value in result.config.items() if value]
    if is_upload:
        lines += ["In the artifact:"]
        lines += [f"  {name} ({size:,} bytes)" for name, size in result.files.items()]
        lines += ["Left behind:"] * bool(result.left_behind)
        lines += [f"  {name}: {reason}" for name, reason in result.left_behind.items()]
    return lines


def main() -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):  # exit cleanly, which kills the upload process
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        options = keywords_of(sys.argv[1:-1])
        result = publish(sys.argv[-1], **options)
    except (Error, OSError) as error:
        print(*map(printable, f"gputally: {error}".splitlines()), sep="\n", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    print(*map(printable, describe(result, "dry_run" in options)), sep="\n")
    notes = [": ".join(filter(None, ["note", n["file"], n["message"]])) for n in result.notes]
    for line in notes + result.warnings:
        print(printable(f"gputally: {line}"), file=sys.stderr)
    return 0
