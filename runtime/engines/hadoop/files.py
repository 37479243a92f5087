"""The file systems that are reached through Hadoop's own `hadoop fs`, such as HDFS.

Each call starts a JVM, so calls take many files at once. `hadoop fs` cannot read by position: a
range of a large file of lines is cut by Hadoop Streaming, and comes on a mapper's standard input.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate, pairwise
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO
from urllib.parse import quote

from exprser.errors import ExprserError

from ...execute.cluster.parts import SharedFolder
from ...execute.cluster.storage import Storage
from ...formats.text import BLOCK
from ...formats.versions import input_changed
from ...io.archives import matching, temporary_copy
from ...io.files import File, Files
from ...io.folder import SUCCESS
from ...io.listing import Listing, root_of
from ...io.storage import is_url
from . import install

_SCHEMES = {"hdfs", "viewfs", "webhdfs", "swebhdfs", "abfs", "abfss", "adl", "gs", "oss", "s3a"}
"""fsspec knows these names too, but Hadoop has the cluster's settings and credentials."""
_URL = re.compile(r"([\w+.-]+:(?://[^/]*)?)?(.*)", re.DOTALL)
_LISTED = re.compile(r"-[-rwxtT]{9}.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)")
_PLAIN_NAME = re.compile(r"[\w/=+.-]*/[^\W_][\w=+.-]*(?<!\.deflate)(?<!\.snappy)(?<!\.lz4)", re.A)
"""Streaming neither skips such a file, nor takes its name for a pattern, nor decompresses it."""


def is_hadoops(path: str) -> bool:
    """Whether it is a URL that goes through Hadoop. Other URLs go through fsspec."""
    if not is_url(path) or "::" in path:
        return False
    from fsspec import available_protocols

    scheme = path.partition(":")[0]
    return scheme in _SCHEMES or scheme not in available_protocols()


def host_and_path(url: str) -> tuple[str, str]:
    """`("hdfs://host", "/path")`. Nothing is unquoted, since Hadoop's paths are not quoted."""
    found: Any = _URL.fullmatch(url)
    return found[1] or "", found[2]


def literal(path: str) -> str:
    """`path`, as a pattern that matches nothing else."""
    return re.sub(r"[\\*?[\]{}]", r"\\\g<0>", path)


def local_url(path: str) -> str:
    return f"file://{quote(path)}"


class Shell:
    """`hadoop fs`, run in the local folder `home`."""

    def __init__(self, command: Sequence[str], defines: Mapping[str, str], home: str) -> None:
        self._command, self.home = [*command, *install.properties(defines)], home

    def __call__(self, *arguments: str, keep: int | None = install.LOG_LINES) -> install.Outcome:
        return install.call([*self._command, *arguments], self.home, keep)

    def put(self, paths: Iterable[str], target: str) -> None:
        outcome = self("-put", "-f", *map(local_url, paths), literal(target))
        outcome.check(f"writing {target}", "url-error")

    def remove(self, path: str) -> None:
        self("-rm", "-r", "-f", "-skipTrash", literal(path))

    @contextmanager
    def copies(self, files: Sequence[File]) -> Iterator[list[Callable[[], BinaryIO]]]:
        """For each file, a function that opens a local copy."""
        # Not `-cat`, since a JVM may be set to print its logs to standard output.
        with TemporaryDirectory(prefix="exprser-") as folder:
            sources, joined = (literal(file.path) for file in files), f"{folder}/joined"
            outcome = self("-getmerge", *sources, local_url(joined))
            outcome.check(f"reading {files[0].path}", "url-error")
            ends = [0, *accumulate(file.size or 0 for file in files)]
            if os.path.getsize(joined) != ends[-1]:
                others = f", or one of the {len(files) - 1} files after it" if files[1:] else ""
                raise input_changed(files[0].path + others, "replaced")
            yield [partial(_slice, joined, *bounds) for bounds in pairwise(ends)]


def _slice(path: str, start: int, stop: int) -> BinaryIO:
    if stop - start == os.path.getsize(path):
        return open(path, "rb")
    with open(path, "rb") as whole:
        whole.seek(start)
        return temporary_copy(lambda size: whole.read(min(size, stop - whole.tell())))


class _Listing(Listing):
    def __init__(self, source: Files, shell: Shell) -> None:
        self._shell = shell
        super().__init__(source)

    def _remote(self, url: str) -> Iterator[File]:
        if not is_hadoops(url):
            yield from super()._remote(url)
            return
        host, pattern = host_and_path(url)
        pattern = os.path.normpath(f"/{pattern.lstrip('/')}")
        outcome = self._shell("-ls", "-R", literal(host + root_of(pattern)), keep=None)
        if not any("No such file or directory" in line for line in outcome.log):
            outcome.check(f"listing {url}")
        listed = filter(None, map(_LISTED.fullmatch, outcome.log))
        sizes = {host_and_path(found[2])[1]: int(found[1]) for found in listed}
        names = [pattern] if pattern in sizes else matching(sizes, pattern.rstrip("/"))
        for path, relative in self.data_among(names, pattern, host).items():
            file = File(host + path, relative, sizes[path], url=url)
            yield file._replace(opener=partial(self._copy, file))

    def _copy(self, file: File) -> BinaryIO:
        with self._shell.copies([file]) as [opener]:
            return opener()


class HadoopStorage(Storage):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._cut: set[str] = set()

    def listing(self, source: Files) -> Listing:
        return _Listing(source, self._shell)

    def has_ranges(self, file: File) -> bool:
        if not is_hadoops(file.path):
            return super().has_ranges(file)
        # A mapper knows its range by the path, so a file that is listed twice is cut only once.
        path = host_and_path(file.path)[1]
        if path in self._cut:
            return False
        self._cut.add(path)
        return bool(_PLAIN_NAME.fullmatch(path))

    @contextmanager
    def openers(self, files: Sequence[File]) -> Iterator[list[Callable[[], BinaryIO]]]:
        with ExitStack() as opened:
            openers = opened.enter_context(super().openers(files))
            if own := [file for file in files if is_hadoops(file.path)]:
                copies = iter(opened.enter_context(self._shell.copies(own)))
                pairs = zip(files, openers, strict=True)
                openers = [next(copies) if file in own else other for file, other in pairs]
            yield openers

    def lines(self, file: File, start: int, stop: int) -> Iterator[bytes]:
        if not is_hadoops(file.path):
            return super().lines(file, start, stop)
        return iter(partial(sys.stdin.buffer.read, BLOCK), b"")

    def put(self, root: str, names: Sequence[str], folder: str) -> None:
        if folder.startswith("file:"):  # Hadoop's name for an attempt's local folder.
            os.makedirs(folder := host_and_path(folder)[1], exist_ok=True)
        if names and is_hadoops(re.sub(r"^(\w+:)/(?!/)", r"\1///", folder)):
            self._shell.put({f"{root}/{name.partition('/')[0]}" for name in names}, folder)
        else:
            super().put(root, names, folder)


class HadoopOutput:
    """A file or folder on one of Hadoop's file systems, which appears whole, by a rename."""

    def __init__(self, url: str, shell: Shell) -> None:
        self._url, self._shell = url.rstrip("/"), shell
        parent, _, self.name = self._url.rpartition("/")
        self.aside = f"{parent}/.{self.name}.{os.urandom(4).hex()}"
        self._refuse_existing()

    def make(self) -> None:
        self._shell("-mkdir", "-p", literal(self.aside)).check("making the output's folder")

    def publish(self, local: str) -> None:
        """Stores the file `local`, or the files in that folder along with those in `aside`."""
        names = sorted(os.listdir(local)) if os.path.isdir(local) else None
        self._shell.put([f"{local}/{x}" for x in names] if names else [local], self.aside)
        source = self.aside if names else f"{self.aside}/{self.name}"
        self._refuse_existing()  # Or the rename would move the results into what is there.
        self._shell("-mv", literal(source), literal(self._url)).check("storing the results")

    def _refuse_existing(self) -> None:
        if not self._shell("-test", "-e", literal(self._url)).code:
            raise ExprserError(
                "output-exists",
                f"{self._url} already exists",
                "remove it with `hadoop fs -rm -r`, or choose another; --overwrite does not reach"
                " Hadoop's file systems",
            )


class HadoopFolder(SharedFolder):
    """The local `path` gets what the driver writes, and tasks write straight to `place`."""

    def __init__(self, path: str, place: str) -> None:
        super().__init__(path)
        self._place = place

    @property
    def place(self) -> str:
        return self._place

    def prepare(self, outputs: Iterable[str]) -> None:
        self._outputs = list(outputs)

    def publish(self, parts: Sequence[tuple[str, str]], extra: Mapping[str, bytes]) -> None:
        self.commit(extra)
        for output in self._outputs:
            os.makedirs(folder := os.path.join(self.path, output), exist_ok=True)
            with open(os.path.join(folder, SUCCESS), "wb"):
                pass
