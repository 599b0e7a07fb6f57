"""This module generates a plain Python function that calls a Timed object.

torch.compile, mock and `type` treat only real functions as functions. The generated one repeats the
original's parameters, because *args and **kwargs would cost as much as the timing does.
"""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from ._range import compiling_test

TEMPLATE = """
def make(_gputally_plain, _gputally_timed, _gputally_is_compiling):
    def forward({parameters}):
        {bypass}
        return _gputally_timed({arguments})
    return forward
"""
BYPASS = "if _gputally_is_compiling(): return _gputally_plain({arguments})"


@functools.cache
def compile_maker(parameters: str, arguments: str, has_bypass: bool) -> Any:
    bypass = BYPASS.format(arguments=arguments) if has_bypass else ""
    names: dict[str, Any] = {"__name__": __name__}
    source = TEMPLATE.format(parameters=parameters, arguments=arguments, bypass=bypass)
    exec(compile(source, "<gputally.profile>", "exec"), names)
    return names["make"]


def spell_call(code: types.CodeType) -> tuple[str, str]:
    """Returns the source of the parameter list, and of the arguments that pass it on."""
    end = code.co_argcount + code.co_kwonlyargcount
    positional = code.co_varnames[: code.co_argcount]
    named = code.co_varnames[code.co_argcount : end]
    others = iter(code.co_varnames[end:])
    rest = [f"*{next(others)}"] if code.co_flags & inspect.CO_VARARGS else []
    keywords = [f"**{next(others)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    parameters = [*positional, *(rest or ["*"] * bool(named)), *named, *keywords]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    arguments = [*positional, *rest, *(f"{name}={name}" for name in named), *keywords]
    return ", ".join(parameters), ", ".join(arguments)


def forwarder(function: types.FunctionType, timed: Callable[..., Any]) -> Any:
    is_compiling = compiling_test()
    make = compile_maker(*spell_call(function.__code__), bool(is_compiling))
    forward = make(function, timed, is_compiling)
    # Profilers and torch.compile identify a function by its code object, so each gets its own.
    forward.__code__ = forward.__code__.replace(co_name=function.__name__)
    forward.__defaults__, forward.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return forward
