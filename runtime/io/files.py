"""Paths, globs, folders and URLs, resolved to a list of files in a repeatable order."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from exprser.errors import ExprserError

from .storage import is_url, storage_error

_MARKERS = ("_SUCCESS", "_temporary")
_WEB = ("http://", "https://")
_WILD = re.compile(r"[*?[]")


class Files:
    """Input on disk or behind URLs: `Files("logs/*.gz", "s3://bucket/2024/")`."""

    __slots__ = ("patterns",)

    def __init__(self, *paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> None:
        groups = ([path] if isinstance(path, str | os.PathLike) else path for path in paths)
        self.patterns: tuple[str, ...] = tuple(os.fspath(p) for group in groups for p in group)

    def __repr__(self) -> str:
        return f"Files({', '.join(map(repr, self.patterns))})"


class File(NamedTuple):
    path: str
    """As the user would write it."""
    relative: str
    """Its name under the folder or glob that found it."""
    size: int | None
    """None for what can be read only once, such as a named pipe."""
    filesystem: Any = None
    """The fsspec file system of a URL."""
    inner: str = ""
    """Its path there."""

    def open(self) -> BinaryIO:
        with reading(self.path):
            if self.filesystem:
                # Without this, fsspec asks for byte ranges, which many web servers do not serve.
                options = {"block_size": 0} if self.inner.startswith(_WEB) else {}
                return self.filesystem.open(self.inner, "rb", **options)  # type: ignore[no-any-return]
            return open(self.path, "rb")


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turns a failure to read `path` into an error that names it."""
    try:
        yield
    except (ExprserError, MemoryError):
        raise
    except Exception as error:
        if is_url(path):  # Each of fsspec's back ends has error types of its own.
            reason = _shown(f"{type(error).__name__}: {error}")
            hint = "check the address, and the credentials that its file system needs"
            raise ExprserError("url-error", f"cannot read {_shown(path)}: {reason}", hint) from None
        if isinstance(error, OSError):
            raise storage_error(error, error.filename or path) from None
        raise


def resolve(files: Files) -> list[File]:
    """Each pattern's files, sorted by name, in the order of the patterns."""
    found: list[File] = []
    for pattern in files.patterns or ("",):
        with reading(pattern):
            matches = list(_remote(pattern) if is_url(pattern) else _local(pattern))
        if not matches:
            raise ExprserError(
                "no-input",
                f"no file matches {_shown(pattern)!r}",
                "check the path; in a folder, hidden files and _SUCCESS do not count",
            )
        found += sorted(matches, key=lambda file: file.path.split("/"))
    return found


def _skipped(name: str) -> bool:
    return name.startswith(".") or name in _MARKERS


def _root(pattern: str) -> str:
    """The folder above the first wildcard."""
    return os.path.dirname(_WILD.split(pattern, maxsplit=1)[0])


def _local(pattern: str) -> Iterator[File]:
    if not os.path.lexists(pattern):
        pattern = os.path.expanduser(pattern)
    if os.path.lexists(pattern):
        paths = [pattern]
        root = pattern if os.path.isdir(pattern) else os.path.dirname(pattern)
    else:
        import glob

        root = _root(pattern)
        matches = glob.glob(pattern, recursive=True)
        paths = [path for path in matches if not _skipped(os.path.basename(path))]
    # `**` matches a folder and also the files in it.
    found = {path: size for top in paths for path, size in _walk(top, ())}
    for path, size in found.items():
        yield File(path, path.removeprefix(root).lstrip("/"), size)


def _walk(path: str, above: tuple[tuple[int, int], ...]) -> Iterator[tuple[str, int | None]]:
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        # Files under /proc report no size and yet have content.
        yield path, status.st_size or None
    elif not stat.S_ISDIR(status.st_mode):
        if not above:
            yield path, None
    elif (identity := (status.st_dev, status.st_ino)) not in above:
        for name in os.listdir(path):
            if not _skipped(name):
                yield from _walk(os.path.join(path, name), (*above, identity))


def _shown(url: str) -> str:
    """`url` without a password or a query, which may hold a signature."""
    url = re.sub(r"(?<=://)[^/]*@", "", url)
    return re.sub(r"\?[^/\s]*=\S*", "", url)


def _remote(url: str) -> Iterator[File]:
    import fsspec

    try:
        filesystem, pattern = fsspec.core.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise ExprserError(
            "unsupported-url",
            f"cannot read {_shown(url)}: {error}",
            "check the scheme, and install the package that fsspec needs for it",
        ) from None
    if "file" in filesystem.protocol and url.startswith("file://"):
        yield from _local(pattern)
        return
    # A web server has pages, not folders, and `?` starts a query there.
    if url.startswith(_WEB) or filesystem.isfile(pattern):
        name = _shown(url)
        yield File(name, name.rpartition("/")[2], filesystem.size(pattern), filesystem, pattern)
        return
    root, tops = pattern, {pattern: {"type": "directory"}}
    if _WILD.search(pattern):
        root, tops = _root(pattern), filesystem.glob(pattern, detail=True)
    found: dict[str, Any] = {}
    for top, details in tops.items():
        is_folder = details["type"] == "directory"
        found |= filesystem.find(top, detail=True) if is_folder else {top: details}
    for path, details in found.items():
        relative = path.removeprefix(root).lstrip("/")
        if not any(map(_skipped, relative.split("/"))):
            name = _shown(filesystem.unstrip_protocol(path))
            yield File(name, relative, details["size"], filesystem, path)
