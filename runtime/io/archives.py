"""The members of a tar or zip archive, read as a folder's files are, and never unpacked by name."""

from __future__ import annotations

import posixpath
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from typing import Any, BinaryIO

from exprser.errors import ExprserError, Span

from ..formats.binary import HEAD, refusal
from ..formats.compression import archive_of, compression_of, damaged_archive
from ..formats.spec import InputFormat
from ..formats.text import Read
from ..formats.versions import watched
from .files import File, reading
from .listing import WILDCARD, Listing, no_input
from .storage import file_errors

MAX_DEPTH = 4
"""How deeply archives may be nested."""

_Entries = dict[str, tuple[int, Callable[[], Any] | None]]
"""By name, each member's size and what opens it. A link or a device has no opener."""


def members(file: File, listing: Listing, depth: int = 1) -> Iterator[File]:
    """The members in the order of their names. Each can be opened until the next is taken.

    A member's `size` is its share of the archive's.
    """
    if depth > MAX_DEPTH:
        message = f"archives are nested more than {MAX_DEPTH} deep"
        raise ExprserError("bad-archive", message, "unpack the outer ones first", Span(file.path))
    with ExitStack() as opened:
        raw = opened.enter_context(file.open())
        if file.opener or not file.size or compression_of(file.path):
            raw = opened.enter_context(temporary_copy(file.contents(raw)))
        check = watched(raw.read, raw, file.path)
        with reading(file.path, in_archive=True):
            entries = _zip_entries(raw, file) if file.archive == "zip" else _tar_entries(raw, file)
        chosen = listing.data_among(
            matching(entries, file.members.strip("/")), file.members, f"{file.path}/"
        )
        if file.members and not chosen:
            raise no_input(f"{file.path}/{file.members}")
        # Among other files, the archive's name keeps its members apart.
        folder = "" if listing.files == [file] and "/" not in file.relative else file.relative
        total, done, given = sum(entries[name][0] for name in chosen) or 1, 0, 0
        for name in sorted(chosen, key=lambda name: name.split("/")):
            path, (size, opener) = f"{file.path}/{name}", entries[name]
            if opener is None:
                listing.skip(path)
                continue
            done += size
            given += (share := (file.size or 0) * done // total - given)
            relative = posixpath.join(folder, chosen[name])
            member = File(path, relative, share, opener, archive=archive_of(name), is_member=True)
            yield from members(member, listing, depth + 1) if member.archive else [member]
            check(0)


def temporary_copy(read: Read) -> BinaryIO:
    """A nameless file that holds all that `read` gives. The caller closes it."""
    with file_errors(tempfile.gettempdir()), ExitStack() as unowned:
        copy = unowned.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(SimpleNamespace(read=read), copy)
        copy.seek(0)
        unowned.pop_all()
    return copy


def matching(entries: Iterable[str], pattern: str) -> list[str]:
    """The paths that `pattern` matches, or that are in a folder that it matches."""
    from fsspec.utils import glob_translate

    if not pattern:
        return list(entries)
    glob = glob_translate(pattern) if WILDCARD.search(pattern) else re.escape(pattern)
    matches = re.compile(re.sub(r"\\[Zz]$", "", glob) + r"(/|\Z)").match
    return [name for name in entries if matches(name)]


def _zip_entries(raw: BinaryIO, file: File) -> _Entries:
    import zipfile

    archive = zipfile.ZipFile(raw)
    if "[Content_Types].xml" in archive.namelist():  # A spreadsheet, whatever it is called.
        raw.seek(0)
        if problem := refusal(InputFormat("lines"), raw.read(HEAD), file.path):
            raise problem
    return {
        _name(entry.filename): (entry.file_size, partial(archive.open, entry))
        for entry in archive.infolist()
        if not entry.is_dir()
    }


def _tar_entries(raw: BinaryIO, file: File) -> _Entries:
    import tarfile

    archive = tarfile.TarFile(fileobj=raw)
    entries = [entry for entry in archive if not entry.isdir()]
    # `tarfile` takes a missing or damaged header for the end of the archive.
    raw.seek(archive.offset)
    if raw.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise damaged_archive(file.path, "cut short or corrupt")
    return {
        _name(entry.name): (
            entry.size,
            partial(archive.extractfile, entry) if entry.isfile() or entry.islnk() else None,
        )
        for entry in entries
    }


def _name(stored: str) -> str:
    return posixpath.normpath("/" + stored).lstrip("/")
