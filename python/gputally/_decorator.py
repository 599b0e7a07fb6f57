"""This module implements @gputally.profile, which keeps the kind of callable that it wraps."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, overload

from . import _instrument
from ._forwarding import forwarder
from ._range import compiling_test
from ._resumable import is_resumable, wrap_maker, wrap_resumable

Function = TypeVar("Function")
HOLDERS = (
    staticmethod,
    classmethod,
    property,
    functools.cached_property,
    functools.singledispatchmethod,
)


class NeverMethod(functools.partial[Any]):
    """This partial never binds to an instance, which a plain one does from Python 3.14 on."""

    def __get__(self, instance: Any, owner: Any = None) -> NeverMethod:
        return self


class Profiled(_instrument.Timed):
    """This times a callable, and otherwise behaves as that does. Unlike Timed, it pickles."""

    __slots__ = ("__dict__", "__weakref__", "_recipe")

    def __init__(self, function: Any, name: str, level: str) -> None:
        self._recipe = function, name, level

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        function = self._recipe[0]
        binds = hasattr(type(function), "__get__") and not inspect.ismethod(function)
        return types.MethodType(self, instance) if binds and instance is not None else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._recipe[0], name)

    def __repr__(self) -> str:
        return f"<profiled {self._recipe[0]!r}>"

    def __reduce__(self) -> Any:
        """Pickles by name if that finds this wrapper, and else by value."""
        found: Any = sys.modules.get(self.__module__)
        qualified_name = getattr(self, "__qualname__", "?")
        for part in qualified_name.split("."):
            found = getattr(found, part, None)
        return qualified_name if found is self else (Profiled, self._recipe)


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    module = getattr(named, "__module__", None)
    # Workers spawned by multiprocessing import the main script as __mp_main__.
    module = "__main__" if module == "__mp_main__" else module
    return f"{module}.{named.__qualname__}" if module else str(named.__qualname__)


def wrap(function: Any, name: str | None, level: str) -> Any:
    if isinstance(function, property):
        return function.getter(wrap(function.fget, name, level))
    if isinstance(function, HOLDERS):
        held: Any = function
        return type(held)(wrap(getattr(held, "__func__", None) or held.func, name, level))
    name = name_of(function) if name is None else name
    if isinstance(function, type):
        return wrap_class(function, name, level)
    wrapper: Any
    if is_resumable(function):
        wrapper = wrap_resumable(function, name, level)
    elif inspect.isfunction(function) and is_resumable(inspect.unwrap(function)):
        wrapper = wrap_maker(function, name, level)
    elif inspect.isfunction(function):
        wrapper = forwarder(function, Profiled(function, name, level))
    else:
        wrapper = Profiled(function, name, level)
    # A function binds to an instance as a method, which the wrapped callable would not have done.
    if inspect.isfunction(wrapper) and not inspect.isfunction(function):
        wrapper = NeverMethod(wrapper)
    return functools.update_wrapper(wrapper, function)


def wrap_class(cls: Any, name: str, level: str) -> Any:
    """Times the construction of instances, and returns the same class."""

    def inherited(self: Any, *arguments: Any, **keywords: Any) -> None:
        super(cls, self).__init__(*arguments, **keywords)

    if "__init__" in vars(cls):
        cls.__init__ = wrap(cls.__init__, name, level)
    elif "__new__" in vars(cls):
        cls.__new__ = staticmethod(wrap(cls.__new__, name, level))
    elif cls.__init__ is not object.__init__ and not getattr(cls, "__annotations__", None):
        cls.__init__ = wrap(functools.wraps(cls.__init__)(inherited), name, level)
    else:  # an __init__ of ours would keep @dataclass from adding its own
        warnings.warn(
            f"{name} has no __init__ to time; put @profile above @dataclass", stacklevel=4
        )
    return cls


@overload
def profile(function: Function, /, *, level: str = ..., name: str | None = ...) -> Function: ...
@overload
def profile(*, level: str = ..., name: str | None = ...) -> Callable[[Function], Function]: ...
def profile(function: Any = None, /, *, level: str = "basic", name: str | None = None) -> Any:
    """Times each call, under `name` or else `module.qualname`.

    A coroutine is timed until it returns, and a generator while it runs. If `level` is filtered out
    when the decorator runs, or it runs in compiled code, the function is returned unchanged.
    """
    is_on = not (compiling_test() or bool)() and _instrument.is_on(level)
    if function is None:
        return functools.partial(profile, level=level, name=name)
    if not callable(function) and not isinstance(function, HOLDERS):
        raise TypeError(f"profile() takes a function or class, not {function!r}; a label is name=")
    return wrap(function, name, level) if is_on else function
