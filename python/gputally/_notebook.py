"""This module renders a table as HTML for notebooks."""

from __future__ import annotations

import html
from collections.abc import Iterable

from . import _analyse

TEXT_STYLE = "text-align:left;max-width:48em;overflow:hidden;text-overflow:ellipsis;white-space:pre"
NUMBER_STYLE = "text-align:right;white-space:nowrap"


def escape(text: str) -> str:
    """Also wraps each $ in a span, because Jupyter renders text between two of them as LaTeX."""
    return html.escape(text).replace("$", "<span>$</span>")


def as_html(table: _analyse.Table, notes: _analyse.Table, most_rows: int) -> str:
    if table.is_page():
        return f"<pre>{escape(table.render('text', 100, True, False))}</pre>"
    columns = table.readable(most_rows)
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
        f"note: {note['file'] or ''} {note['message']}" for note in notes.rows(slice(most_rows))
    ]
    foot = "<br>".join(map(escape, lines))
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{foot}</p>"
