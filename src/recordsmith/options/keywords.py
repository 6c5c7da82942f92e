"""Builds public functions whose keywords are the fields of an options class."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from recordsmith.options import Datasets

_Keywords = ParamSpec("_Keywords")
_First = TypeVar("_First")
_Second = TypeVar("_Second")
_Result = TypeVar("_Result")
_Options = TypeVar("_Options")


def with_keywords(
    options: Callable[_Keywords, _Options],
    build: Callable[..., Any] | None = None,
) -> Callable[
    [Callable[[_First, _Second, Any], _Result]],
    Callable[Concatenate[_First, _Second, _Keywords], _Result],
]:
    """Offer the fields of an options class as the keywords of `function(a, b, options)`.

    So an option is declared once, and `help()` and type checkers still see each by name.
    `build` makes the last argument of those that are given, in place of the class.
    """
    return functools.partial(_spread, options, build or options)


def with_dataset_keywords(
    options: Callable[_Keywords, _Options],
    build: Callable[..., _Options] | None = None,
) -> Callable[
    [Callable[[Datasets, _Options], _Result]], Callable[Concatenate[Datasets, _Keywords], _Result]
]:
    """Do what `with_keywords` does, for `function(dataset, options)`."""
    return functools.partial(_spread, options, build or options)


def _spread(
    options: Callable[..., Any], build: Callable[..., Any], function: Callable[..., Any]
) -> Any:
    own = inspect.signature(function)
    leading = list(own.parameters.values())[:-1]
    keywords = inspect.signature(options).parameters
    signature = own.replace(parameters=[*leading, *keywords.values()])

    @functools.wraps(function)
    def spread(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        positional = [given.pop(parameter.name, parameter.default) for parameter in leading]
        return function(*positional, build(**given))

    spread.__signature__ = signature  # type: ignore[attr-defined]
    return spread
