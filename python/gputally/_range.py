"""This module defines gputally.range, in Python so that torch.compile can trace through it."""

from __future__ import annotations

import contextlib
import sys
from sys import modules
from typing import Any

from ._instrument import is_on, new_range

IS_COMPILING = "is_dynamo_compiling"


def compiling_test() -> Any:
    """Returns the function that tells whether torch.compile is tracing. It needs PyTorch 2.3."""
    return getattr(getattr(modules.get("torch"), "compiler", None), IS_COMPILING, None)


def range(
    name: str, level: str = "basic", qualify: bool = False
) -> contextlib.AbstractContextManager[object]:
    """Times the body of a `with` statement. `qualify` puts the caller's name before `name`."""
    # Compiled code runs without its ranges. A call of compiling_test() would slow each range.
    if (
        "torch._dynamo" in modules
        and "torch.compiler" in modules
        and getattr(modules["torch"].compiler, IS_COMPILING, bool)()
    ):
        return contextlib.nullcontext()
    if qualify and is_on(level) and isinstance(name, str):
        caller = sys._getframe(1)
        function = getattr(caller.f_code, "co_qualname", caller.f_code.co_name)
        if "__name__" in caller.f_globals:
            name = f"{caller.f_globals['__name__']}.{function}.{str.__str__(name)}"
    return new_range(name, level)
