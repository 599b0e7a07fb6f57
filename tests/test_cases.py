"""Runs the cases in tests/cases. Their format is described in CONTRIBUTING.md."""

import codecs
import csv
import re
import shlex
import sqlite3
from pathlib import Path

import pytest
from support.timeline import write_timeline

EITHER = ".EXT"


def cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        for case in re.split(r"^== ", path.read_text(encoding="utf-8"), flags=re.M)[1:]:
            title, body = case.split("\n", 1)
            for extension in [".json", ".sqlite"] if EITHER in body else [""]:
                name = f"{path.stem}: {title} {extension}".strip()
                yield pytest.param(body.replace(EITHER, extension), id=name)


def spelled(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    return "" if value is None else str(value)


def check_rows(tool, arguments, body):
    lines = body.splitlines()
    notes = [line[2:] for line in lines if line.startswith("! ")]
    table = [line for line in lines if not line.startswith("! ")]
    columns, *expected = csv.reader(table, skipinitialspace=True)
    result = tool.json(*arguments)
    assert [[spelled(row[c]) for c in columns] for row in result["rows"]] == expected
    assert [f"{note['kind']} {note['count']}" for note in result["notes"]] == notes


def check_lines(printed, body):
    for line in body.splitlines():
        assert line.strip() in printed


@pytest.mark.parametrize("case", cases())
def test_case(tool, case):
    checks = 0
    for section in re.split(r"^-- ", case, flags=re.M)[1:]:
        heading, _, body = section.partition("\n")
        kind, *arguments = shlex.split(heading)
        body = re.sub(r"^#:.*\n", "", body, flags=re.M).rstrip("\n")
        checks += kind in ("rows", "prints", "fails")
        if kind == "timeline":
            write_timeline(tool.folder / arguments[0], body)
        elif kind == "file":
            tool.write(arguments[0], body + "\n")
        elif kind == "bytes":
            tool.write(arguments[0], codecs.escape_decode(body.encode())[0])
        elif kind == "sql":
            db = sqlite3.connect(tool.folder / arguments[0])
            db.executescript("PRAGMA synchronous = OFF;" + body)
            db.close()
        elif kind == "rows":
            check_rows(tool, arguments, body)
        elif kind == "prints":
            check_lines(tool.run(*arguments).stdout, body)
        else:
            assert kind == "fails"
            done = tool.run(*arguments[1:], status=int(arguments[0]))
            check_lines(done.stderr, body)
            assert done.stdout == ""
    assert checks
