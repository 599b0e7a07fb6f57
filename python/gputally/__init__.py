"""gputally shows where a GPU program's time, memory and energy went, and what changed.

`load` analyses profiles, `profile` and `range` time your own code, and `publish` sends results to
W&B or MLflow.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ._decorator import profile
from ._errors import (
    ChangedError,
    Error,
    FormatError,
    NoMatchError,
    OutOfMemoryError,
    PublishError,
    ReadError,
    RecordError,
    UsageError,
)
from ._instrument import set_level
from ._range import range as range
from ._recording import dump_stats, start, stats, stop

# These are imported on first use, so a program that only times ranges never loads the analyser.
_LAZY = {
    "Run": "._run",
    "load": "._run",
    "diff": "._run",
    "__version__": "._run",
    "Table": "._table",
    "publish": "._publish.publishing",
    "Publication": "._publish.publishing",
}

if TYPE_CHECKING:
    from . import torch as torch
    from ._publish.publishing import Publication, publish
    from ._run import Run, diff, load
    from ._run import __version__ as __version__
    from ._table import Table
else:

    def __getattr__(name: str) -> Any:
        if name == "torch":
            return importlib.import_module(".torch", __name__)
        if name not in _LAZY:
            raise AttributeError(f"module 'gputally' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})


# `range` is left out, because `import *` would hide Python's own.
__all__ = [
    "ChangedError",
    "Error",
    "FormatError",
    "NoMatchError",
    "OutOfMemoryError",
    "Publication",
    "PublishError",
    "ReadError",
    "RecordError",
    "Run",
    "Table",
    "UsageError",
    "diff",
    "dump_stats",
    "load",
    "profile",
    "publish",
    "set_level",
    "start",
    "stats",
    "stop",
]
