"""This module times coroutines and generators, which run after the call that creates them."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from . import _instrument

AnyCallable = Callable[..., Any]
NewRange = Callable[[], _instrument.Range]


def is_resumable(function: Any) -> bool:
    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    return any(is_kind(function) for is_kind in kinds)


def wrap_coroutine(function: AnyCallable, new_range: NewRange) -> AnyCallable:
    async def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with new_range()._in_parts(True)._ending():
            return await function(*arguments, **keywords)

    return wrapper


def wrap_generator(function: AnyCallable, new_range: NewRange) -> AnyCallable:
    def wrapper(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        generator = function(*arguments, **keywords)
        running = new_range()._in_parts(False)
        resume = generator.send
        passing: list[Any] = [None]  # unlike a variable, it lets go of an item when that is popped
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
                passing.append(thrown)
                resume = generator.throw

    return wrapper


def first_step(generator: Any) -> Any:
    """Starts an async generator without the event loop's hooks, so only its wrapper closes it."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def wrap_async_generator(function: AnyCallable, new_range: NewRange) -> AnyCallable:
    async def wrapper(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*arguments, **keywords)
        running = new_range()._in_parts(True)
        passing = [first_step(generator)]
        while True:
            try:
                with running:
                    passing.append(await passing.pop())
            except StopAsyncIteration:
                return
            try:
                passing.append(generator.asend((yield passing.pop())))
            except GeneratorExit:
                with running:
                    await generator.aclose()
                    raise
            except BaseException as thrown:
                passing.append(generator.athrow(thrown))

    return wrapper


def wrap_resumable(function: AnyCallable, name: str, level: str) -> AnyCallable:
    new_range = functools.partial(_instrument.new_range, name, level)
    if inspect.iscoroutinefunction(function):
        return wrap_coroutine(function, new_range)
    if inspect.isasyncgenfunction(function):
        return wrap_async_generator(function, new_range)
    wrapper = wrap_generator(function, new_range)
    is_awaitable = (
        inspect.isfunction(function) and function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE
    )
    return types.coroutine(wrapper) if is_awaitable else wrapper


FOLLOWERS = {
    types.CoroutineType: wrap_coroutine,
    types.GeneratorType: wrap_generator,
    types.AsyncGeneratorType: wrap_async_generator,
}


def wrap_maker(function: AnyCallable, name: str, level: str) -> AnyCallable:
    """Wraps a coroutine or generator function that another decorator has made a plain function.

    If a call returns the coroutine or generator, or a context manager made from it, the timing
    continues there. Otherwise only the call is timed.
    """

    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with _instrument.new_range(name, level)._in_parts(False) as running:
            result = function(*arguments, **keywords)
            is_manager = isinstance(result, contextlib._GeneratorContextManagerBase)
            made = result.gen if is_manager else result
            if type(made) not in FOLLOWERS:
                running._ending()
                return result
        followed = FOLLOWERS[type(made)](lambda: made, lambda: running)()
        if is_manager:
            result.gen = followed
        return result if is_manager else followed

    return wrapper
