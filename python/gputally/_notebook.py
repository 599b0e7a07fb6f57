"""This module renders tables and the report as HTML for notebooks."""

from __future__ import annotations

import html
from collections.abc import Iterable
from typing import Any

from . import _pictures
from ._table import Table

SHOWN_ROWS = 20
TEXT_STYLE = "text-align:left;max-width:48em;overflow:hidden;text-overflow:ellipsis;white-space:pre"
NUMBER_STYLE = "text-align:right;white-space:nowrap"


def escape(text: str) -> str:
    """Also wraps each $ in a span, because Jupyter renders text between two of them as LaTeX."""
    return html.escape(text).replace("$", "<span>$</span>")


class Report:
    """The HTML report, which a notebook shows in a frame. `html` is the whole page."""

    def __init__(self, page: str, notes: list[dict[str, Any]]) -> None:
        self.html = page
        self.notes = notes

    def __repr__(self) -> str:
        return "<gputally report: a notebook shows it, and run.report(path) saves it>"

    def _repr_html_(self) -> str:
        # Without a base of its own, a link to a section would lead to the notebook's address.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        # The sandbox keeps the page's script and styles apart from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(page)}" sandbox="allow-scripts" '
            'title="gputally report" style="width:100%;height:800px;border:0"></iframe>'
        )


def as_html(result: Table) -> str:
    table, notes = result._table, result._notes
    if table.is_page():
        image, text = _pictures.image_of(result), table.render("text", 100, True, False)
        if image:  # which takes the place of the text's bars
            text = "\n".join(line.rstrip("█ ") for line in text.split("\n"))
        return f"{image}<pre>{escape(text)}</pre>"
    columns = table.readable(SHOWN_ROWS)
    styles = [TEXT_STYLE if is_text else NUMBER_STYLE for _, is_text, _ in columns]

    def row(tag: str, cells: Iterable[str]) -> str:
        elements = (
            f'<{tag} title="{html.escape(cell)}" style="{style}">{escape(cell)}</{tag}>'
            for cell, style in zip(cells, styles)
        )
        return f"<tr>{''.join(elements)}</tr>"

    head = row("th", [heading for heading, _, _ in columns])
    body = "".join(row("td", cells) for cells in zip(*(cells for _, _, cells in columns)))
    lines = [f"{len(table):,} rows, {len(table.columns()):,} columns"]
    lines += [
        f"note: {note['file'] or ''} {note['message']}" for note in notes.rows(slice(SHOWN_ROWS))
    ]
    foot = "<br>".join(map(escape, lines))
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{foot}</p>"
