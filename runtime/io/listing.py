"""Paths, globs, folders and URLs, resolved to a list of files in a repeatable order.

One rule says which files are data, in a folder, an object store or an archive alike: as in Spark
and Hadoop, side files are skipped unless the path that the user gave spells them out.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, BinaryIO

from exprser.errors import ExprserError

from ..formats.compression import archive_of
from .files import File, Files, reading
from .folder import MANIFEST, SUCCESS
from .storage import is_url
from .urls import file_system, is_web, shown

WILDCARD = re.compile(r"[*?[]")
_IN_ARCHIVE = re.compile(r"(tar|zip)://(.*?)::(.+)")


def is_side_file(name: str) -> bool:
    """Whether a file or folder of this name is not data. `_day=1` is a partition."""
    hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return hidden or name.endswith(("._COPYING_", "_$folder$"))


def root_of(pattern: str) -> str:
    """The folder above the first wildcard, or the whole of a path that has none."""
    return os.path.dirname(WILDCARD.split(pattern)[0]) if WILDCARD.search(pattern) else pattern


class Listing:
    """The files of one input: each pattern's sorted by name, in the order of the patterns."""

    def __init__(self, source: Files | None = None) -> None:
        self.files: list[File] = []
        self._skipped: dict[str, None] = {}
        for pattern in (source.patterns or ("",)) if source else ():
            if not (found := self._matches(pattern)):
                raise no_input(shown(pattern))
            self.files += sorted(found, key=lambda file: file.path.split("/"))

    def notes(self) -> list[str]:
        """For the run's summary. The side files of every finished output are no news."""
        names = sorted(self._skipped)
        if not (example := next((x for x in names if not x.endswith((SUCCESS, MANIFEST))), None)):
            return []
        counted = "side file:" if len(names) == 1 else "side files, such as"
        return [f"skipped {len(names):,} {counted} {example}"]

    def skip(self, path: str) -> None:
        self._skipped[path] = None

    def data_among(self, paths: Iterable[str], pattern: str, prefix: str = "") -> dict[str, str]:
        """Those of the `paths` that `pattern` led to which are data, each with its relative name.

        `prefix` goes before a skipped path in the summary.
        """
        root = root_of(pattern)
        spelled = [part for part in pattern[len(root) :].split("/") if is_side_file(part)]
        found = {}
        for path in paths:
            relative = path.removeprefix(root).lstrip("/")
            parts = relative.split("/")
            for at, part in enumerate(parts):
                if is_side_file(part) and not any(fnmatchcase(part, glob) for glob in spelled):
                    self.skip(prefix + os.path.join(root, *parts[: at + 1]))
                    break
            else:
                found[path] = relative or os.path.basename(path) * (path == pattern)
        return found

    def _matches(self, pattern: str) -> list[File]:
        if chained := _IN_ARCHIVE.fullmatch(pattern):
            kind, members, outer = chained.groups()
            return [file._replace(archive=kind, members=members) for file in self._matches(outer)]
        with reading(pattern):
            found = list(self._remote(pattern) if is_url(pattern) else self._local(pattern))
        return [file._replace(archive=archive_of(file.path)) for file in found]

    def _local(self, pattern: str) -> Iterator[File]:
        if not os.path.lexists(pattern):
            pattern = os.path.expanduser(pattern)
        tops = {pattern: "" if os.path.isdir(pattern) else os.path.basename(pattern)}
        if not os.path.lexists(pattern):
            import glob

            tops = self.data_among(glob.glob(pattern, recursive=True), pattern)
        # `**` matches a folder and also the files in it.
        found = {file.path: file for top in tops.items() for file in self._walk(*top, ())}
        yield from found.values()

    def _walk(self, path: str, relative: str, above: tuple[tuple[int, int], ...]) -> Iterator[File]:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            # Files under /proc report no size and yet have content.
            yield File(path, relative, status.st_size or None, inode=status.st_ino)
        elif not stat.S_ISDIR(status.st_mode):
            if not above:
                yield File(path, relative, None)
        elif (identity := (status.st_dev, status.st_ino)) not in above:
            for name in os.listdir(path):
                inner = os.path.join(path, name)
                if is_side_file(name):
                    self.skip(inner)
                else:
                    yield from self._walk(inner, os.path.join(relative, name), (*above, identity))

    def _remote(self, url: str) -> Iterator[File]:
        system, pattern = file_system(url)
        if url.startswith("file://"):
            yield from self._local(pattern)
            return
        if is_web(url):  # A web server has pages, not folders, and `?` starts a query there.
            name = shown(url)
            file = File(name, name.rpartition("/")[2], system.size(pattern), url=url, key=pattern)
            yield file._replace(opener=opener_of(system, file))
            return
        try:
            tops = {pattern: system.info(pattern)}
        except FileNotFoundError:
            tops = system.glob(pattern, detail=True) if WILDCARD.search(pattern) else {}
        found: dict[str, Any] = {}
        for top, details in tops.items():
            # An object store may hold an empty object in a folder's name, with or without a slash.
            is_file = details["type"] == "file" and details["size"]
            found |= (not is_file and system.find(top, detail=True)) or {top: details}
        folders = {os.path.dirname(path) for path in found}
        files = [
            path
            for path, details in found.items()
            if details["type"] != "directory"
            and (details["size"] or not (path.endswith("/") or path in folders))
        ]
        for path, relative in self.data_among(files, pattern).items():
            name = shown(system.unstrip_protocol(path))
            file = File(name, relative, found[path]["size"], url=url, key=path)
            yield file._replace(opener=opener_of(system, file))


def opener_of(system: Any, file: File) -> Callable[[], BinaryIO]:
    # Without a block size of 0, fsspec asks for ranges, which many web servers do not serve.
    options = {"block_size": 0} if is_web(file.url) else {}
    return partial(system.open, file.key, "rb", **options)


def no_input(pattern: str) -> ExprserError:
    return ExprserError(
        "no-input",
        f"no file matches {pattern!r}",
        "check the path; names that start with . or _ count only if the path spells them out",
    )
