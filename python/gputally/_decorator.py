"""@gputally.profile. Each kind of function keeps its kind, so that callers treat it as before."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, overload

from . import _instrument

Function = TypeVar("Function")
AnyCallable = Callable[..., Any]
LEVELS = ("off", "basic", "api", "debug", "full")


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    module = getattr(named, "__module__", None)
    # A worker that multiprocessing spawned knows the script under another name.
    module = "__main__" if module == "__mp_main__" else module
    return f"{module}.{named.__qualname__}" if module else str(named.__qualname__)


def wrap_coroutine(function: AnyCallable, name: str, level: str) -> AnyCallable:
    async def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with _instrument.range(name, level):
            return await function(*arguments, **keywords)

    return wrapper


def wrap_generator(function: AnyCallable, name: str, level: str) -> AnyCallable:
    def wrapper(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        generator = function(*arguments, **keywords)
        running = _instrument.range(name, level)._in_parts(False)
        # A list, so that this frame keeps no item alive, such as a batch on the GPU.
        resume, passing = generator.send, [None]
        while True:
            try:
                with running:
                    passing.append(resume(passing.pop()))
            except StopIteration as stop:
                return stop.value
            try:
                passing.append((yield passing.pop()))
                resume = generator.send
            except BaseException as thrown:
                passing.append(thrown)  # type: ignore[arg-type]
                resume = generator.throw

    return wrapper


def wrap_async_generator(function: AnyCallable, name: str, level: str) -> AnyCallable:
    async def wrapper(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*arguments, **keywords)
        running = _instrument.range(name, level)._in_parts(True)
        resume, passing = generator.asend, [None]
        while True:
            try:
                with running:
                    passing.append(await resume(passing.pop()))
            except StopAsyncIteration:
                return
            try:
                passing.append((yield passing.pop()))
                resume = generator.asend
            except GeneratorExit:
                with running:
                    await generator.aclose()
                    raise
            except BaseException as thrown:
                passing.append(thrown)  # type: ignore[arg-type]
                resume = generator.athrow

    return wrapper


def wrap(function: Any, name: str | None, level: str) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(wrap(function.__func__, name, level))
    if isinstance(function, property) and function.fget:
        return function.getter(wrap(function.fget, name, level))
    name = name_of(function) if name is None else name
    if isinstance(function, type):
        return wrap_class(function, name, level)
    kinds: list[tuple[Callable[[Any], bool], AnyCallable]] = [
        (inspect.iscoroutinefunction, wrap_coroutine),
        (inspect.isgeneratorfunction, wrap_generator),
        (inspect.isasyncgenfunction, wrap_async_generator),
    ]
    make = next((make for is_kind, make in kinds if is_kind(function)), _instrument.Profiled)
    return functools.update_wrapper(make(function, name, level), function)


def wrap_class(cls: Any, name: str, level: str) -> Any:
    """It stays the same class, and its construction is timed."""
    if cls.__init__ is not object.__init__:
        cls.__init__ = wrap(cls.__init__, name, level)
    elif cls.__new__ is not object.__new__:
        cls.__new__ = staticmethod(wrap(cls.__new__, name, level))
    return cls


def reduce(wrapper: Any, function: Any, name: str, level: int) -> Any:
    """Pickles a wrapper by its name, as a function is, unless that would not find it again."""
    found: Any = sys.modules.get(getattr(wrapper, "__module__", ""))
    for part in getattr(wrapper, "__qualname__", "?").split("."):
        found = getattr(found, part, None)
    # cloudpickle sends a script's functions whole, because its workers run another script.
    is_by_name = found is wrapper and (
        wrapper.__module__ != "__main__" or not is_called_by_cloudpickle()
    )
    return wrapper.__qualname__ if is_by_name else (wrap, (function, name, LEVELS[level]))


def is_called_by_cloudpickle() -> bool:
    return "cloudpickle" in sys._getframe(2).f_globals.get("__name__", "")


@overload
def profile(function: Function, /, *, level: str = ..., name: str | None = ...) -> Function: ...
@overload
def profile(*, level: str = ..., name: str | None = ...) -> Callable[[Function], Function]: ...
def profile(function: Any = None, /, *, level: str = "basic", name: str | None = None) -> Any:
    """Times each call, under `name` or else `module.qualname`.

    A coroutine is timed until it returns, and a generator while it runs. If `level` is filtered out
    at this moment, the function comes back unchanged.
    """
    is_on = _instrument.is_on(level)
    if function is None:
        return functools.partial(profile, level=level, name=name)
    if not callable(function) and not isinstance(function, (staticmethod, classmethod, property)):
        raise TypeError(f"profile() takes a function or class, not {function!r}; a label is name=")
    return wrap(function, name, level) if is_on else function
