"""How each of a job's inputs reaches its mappers.

Hadoop cuts a file at any line end and gives a mapper only lines. That is exact for lines and JSON
lines, which it reads itself. Any other input is cut here, as the local engine would cut it, and
written as a file with one task on each line.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from ...execute.inputs import feed
from ...execute.portable import is_linewise, packed
from ...execute.streaming import lines
from ...formats.compression import archive_of, compression_of
from ...formats.versions import Version, check_version, version_of
from ...io.files import File, Files, reading
from ...io.listing import Listing
from ...io.splits import Input
from ...io.storage import is_url
from ...io.urls import is_web
from ...plan.stages import Source, Stage, sampling_step

_HADOOP_READS = ("", ".gz", ".bz2")
_MOST_LINKS = 1 << 20
"""A link's number and a split's offset share 64 bits."""


class Staged(NamedTuple):
    """An input is in one of three forms."""

    urls: list[str] = []  # noqa: RUF012
    links: list[str] = []  # noqa: RUF012
    """Local files. Hadoop is given links with plain names, since it takes its own view of commas,
    wildcards and leading underscores."""
    tasks: Iterable[Any] | None = None
    paths: list[str] = []  # noqa: RUF012
    """What output must not replace."""
    notes: Callable[[], list[str]] = list
    check: Callable[[], object] = lambda: None
    """Raises `input-changed` if a file has changed while Hadoop was reading it."""

    def write(self, folder: str) -> None:
        os.mkdir(folder)
        for number, path in enumerate(self.links):
            os.symlink(os.path.abspath(path), f"{folder}/{number}{compression_of(path)}")
        if self.tasks is not None:
            with open(f"{folder}/tasks", "wb") as file:
                for number, task in enumerate(self.tasks):
                    file.write(lines.line(b"task", b"", [number, packed(task)]))


def stage_input(
    stage: Stage, source: Any, *, shared_disk: bool, numbered: bool, split_size: int | None
) -> Staged:
    """`numbered` asks for true line numbers, which a mapper cannot know of Hadoop's own splits."""
    assert isinstance(stage.source, Source)
    name, fmt = stage.source
    samples = sampling_step(stage) is not None
    if isinstance(source, Files) and is_linewise(fmt) and not samples:
        patterns = source.patterns
        if patterns and all(is_url(url) and _hadoop_reads(url) for url in patterns):
            return Staged(list(patterns), paths=[url.removeprefix("file://") for url in patterns])
        if shared_disk and not numbered and not any(map(is_url, patterns)):
            listing = Listing(source)
            paths = [file.path for file in listing.files]
            regular = all(file.is_plain and _hadoop_reads(file.path) for file in listing.files)
            if regular and len(paths) < _MOST_LINKS:
                check = partial(_check_versions, {f.path: _version(f) for f in listing.files})
                return Staged(links=paths, paths=paths, notes=listing.notes, check=check)
    if isinstance(source, Files) and split_size and not samples:
        found = Input(fmt, source, numbered=True, split_size=split_size)
        return Staged(tasks=found.splits(), paths=found.paths, notes=found.listing.notes)
    fed = feed(fmt, source, name, eager=False, numbered=True)
    return Staged(tasks=fed.tasks, paths=list(fed.paths), notes=fed.notes)


def _hadoop_reads(path: str) -> bool:
    is_own = archive_of(path) or is_web(path) or "::" in path
    return compression_of(path) in _HADOOP_READS and not is_own


def _version(file: File) -> Version:
    with file.open() as raw:
        return version_of(raw.fileno())


def _check_versions(versions: dict[str, Version]) -> None:
    for path, version in versions.items():
        with reading(path), open(path, "rb") as raw:
            check_version(raw.fileno(), version, path)
