"""The type variables and aliases in the signatures of `Job`.

Each variable is `Any` where a type checker cannot infer it, as for a function given as text, so
a bare `Job` is a `Job[Any]`.
"""

from __future__ import annotations

import os
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict

from ..io.files import Files

if TYPE_CHECKING:
    from typing_extensions import TypeVar
else:

    def TypeVar(name, *, default, covariant=False):  # Python 3.11 and 3.12 take no `default`.
        return typing.TypeVar(name, covariant=covariant)


T = TypeVar("T", default=Any, covariant=True)
"""A job's records."""
U = TypeVar("U", default=Any)
K = TypeVar("K", default=Any)
V = TypeVar("V", default=Any)
W = TypeVar("W", default=Any)


class CsvOptions(TypedDict, total=False):
    """The keywords of `Job.csv` that leave the type of a row as it is."""

    delimiter: str | None
    quoting: bool | None
    escape: str | None
    comment: str | None
    skip: int | None
    footer: int | None
    pad: bool
    encoding: str
    errors: str


class Readable(Protocol):
    def read(self, size: int, /) -> str | bytes: ...


class Writable(Protocol):
    def write(self, data: Any, /) -> object: ...


class DataFrame(Protocol):
    """A pandas, Polars or Arrow frame."""

    def __arrow_c_stream__(self) -> object: ...


class Cacheable(Protocol):
    """An RDD, a Spark DataFrame or a Polars LazyFrame."""

    def cache(self) -> object: ...


Input: TypeAlias = str | os.PathLike[str] | Files | Readable | DataFrame | Cacheable | Iterable[Any]
Source: TypeAlias = Input | Mapping[str, Input]
"""What a job reads: a path, `Files`, a stream, a frame or any iterable; or those by input name."""
Sink: TypeAlias = str | os.PathLike[str] | Writable | list[Any] | Callable[[Any], object]
"""Where results go: the path or URL of a folder or a file, a stream, a list or a callable."""
Pairs: TypeAlias = tuple[Any, Any] | Iterable[tuple[Any, Any]] | None
"""What a mapper or a reducer returns."""
