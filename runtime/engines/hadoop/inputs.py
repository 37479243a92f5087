"""How each of a job's inputs reaches its mappers.

Hadoop cuts a file at any line end and gives a mapper only lines. That is exact for lines and JSON
lines, which it reads itself. Any other input is cut here, as the local engine would cut it, and
written as a file with one task on each line.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ...execute.inputs import feed
from ...execute.portable import is_linewise, packed
from ...execute.streaming import lines
from ...formats.compression import archive_of, compression_of
from ...formats.versions import Version, check_version, version_of
from ...io.files import File, Files, reading
from ...io.listing import Listing, no_input, root_of
from ...io.splits import Input
from ...io.storage import is_url
from ...io.urls import is_web, shown
from ...plan.stages import Source, Stage, sampling_step

_HADOOP_READS = ("", ".gz", ".bz2")
_HOST = re.compile(r"^[\w+.-]+:(//[^/]*)?")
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
    stage: Stage,
    source: Any,
    *,
    shared_disk: bool,
    numbered: bool,
    split_size: int | None,
    find: Callable[[str], list[str]] | None,
) -> Staged:
    """`numbered` asks for true line numbers, which a mapper cannot know of Hadoop's own splits.

    `find` gives every file at or below a URL of Hadoop's. A dry run has none.
    """
    assert isinstance(stage.source, Source)
    name, fmt = stage.source
    samples = sampling_step(stage) is not None
    if isinstance(source, Files) and is_linewise(fmt) and not samples:
        patterns = source.patterns
        if patterns and all(is_url(url) and _hadoop_reads(url) for url in patterns):
            listing, paths = Listing(), [url.removeprefix("file://") for url in patterns]
            chosen = [_urls_for(url, find(url), listing) if find else [url] for url in patterns]
            if all(chosen):
                return Staged([*chain.from_iterable(chosen)], paths=paths, notes=listing.notes)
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


def _urls_for(pattern: str, found: list[str], listing: Listing) -> list[str]:
    """What makes Hadoop read just the data among the files `found`. Empty if nothing would."""
    urls = {_HOST.sub("", url): url for url in found}
    glob = _HOST.sub("", pattern).replace("{", "*")
    if not (data := listing.data_among(urls, glob)):
        raise no_input(shown(pattern))
    is_named_side_file = os.path.basename(glob.rstrip("/")).startswith((".", "_"))
    if is_named_side_file or not all(map(_hadoop_reads, data)):
        return []
    root = len(root_of(glob))
    if list(data) == [path for path in urls if not re.search("/[._]", path[max(root - 1, 0) :])]:
        return [pattern]  # Hadoop's own rule happens to choose the same files.
    names = [urls[path] for path in sorted(data)]
    return [] if any(re.search(r"[,*?[{\\]|/[._][^/]*$", name) for name in names) else names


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
