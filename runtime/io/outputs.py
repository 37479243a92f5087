"""Output that is one file, and output behind a URL. Either is written locally, then published."""

from __future__ import annotations

import os
import posixpath
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import BinaryIO

from exprser.errors import ExprserError

from .folder import SUCCESS, OutputFolder, foreign_file, is_output, output_exists
from .storage import file_errors, is_device, is_url, output_is_input, refuse_inputs, replacing
from .urls import file_system, is_web, shown, url_error


@contextmanager
def output_file(path: str, *, overwrite: bool, inputs: Iterable[str]) -> Iterator[BinaryIO]:
    """A file that appears at `path` only if the block succeeds."""
    if is_url(path):
        yield from _remote_file(path, overwrite, inputs)
        return
    path = os.path.expanduser(path)
    refuse_inputs(path, inputs)
    if os.path.exists(path) and not overwrite and not is_device(path):
        raise output_exists(f"{path} already exists")
    with file_errors(path):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with replacing(path) as file:
            yield file


def _remote_file(url: str, overwrite: bool, inputs: Iterable[str]) -> Iterator[BinaryIO]:
    remote = Remote(url, inputs)
    with remote.errors():
        if remote.system.exists(remote.path) and not overwrite:
            raise output_exists(f"{shown(url)} already exists")
    with file_errors(tempfile.gettempdir()), tempfile.NamedTemporaryFile(prefix="exprser-") as file:
        yield file.file  # type: ignore[misc]
        file.flush()
        folder, name = posixpath.split(remote.path)
        aside = f"{folder}/.{name}.{os.urandom(4).hex()}"
        with remote.errors():
            try:
                remote.put(file.name, aside)
                remote.system.mv(aside, remote.path)
            except BaseException:
                with suppress(Exception):
                    remote.system.rm_file(aside)
                raise


class RemoteFolder(OutputFolder):
    """An output folder at a URL. Earlier output stays until all the files are in a hidden folder.

    They are then moved into place one by one, and `_SUCCESS` last.
    """

    def __init__(self, url: str, *, overwrite: bool, inputs: Iterable[str]) -> None:
        self._remote, self._replaces = Remote(url, inputs), overwrite
        self._earlier()
        self._local = tempfile.TemporaryDirectory(prefix="exprser-")
        super().__init__(self._local.name)

    def commit(self, extra: Mapping[str, bytes] | None = None) -> None:
        super().commit(extra)
        remote, earlier = self._remote, self._earlier()
        paths = (f"{top}/{name}" for top, _, names in os.walk(self.path) for name in names)
        names = [os.path.relpath(path, self.path) for path in paths]
        with remote.errors():
            for name in names:
                remote.put(f"{self.path}/{name}", f"{self._hidden}/{name}")
            for name in sorted(earlier, key=_publishing_order, reverse=True):
                remote.system.rm_file(f"{remote.path}/{name}")
            for name in sorted([*names, *self._stored()], key=_publishing_order):
                remote.make_parent(f"{remote.path}/{name}")
                remote.system.mv(f"{self._hidden}/{name}", f"{remote.path}/{name}")

    @property
    def _hidden(self) -> str:
        return f"{self._remote.path}/{os.path.basename(self._aside)}"

    def _stored(self) -> list[str]:
        """The files that other machines have put in the hidden folder."""
        return []

    def __exit__(self, *failure: object) -> None:
        super().__exit__(*failure)
        self._local.cleanup()
        with suppress(Exception):  # Nothing may have been written there.
            self._remote.system.rm(self._hidden, recursive=True)

    def _earlier(self) -> list[str]:
        """An earlier run's files, which are all that may be there."""
        remote = self._remote
        with remote.errors():
            remote.system.invalidate_cache()
            names = [path[len(remote.path) + 1 :] for path in remote.system.find(remote.path)]
        names = [x for x in names if not x.endswith("/") and "/." not in f"/{x}"]
        for name in filter(None, names):
            folder, last = posixpath.split(name)
            is_other_runs = folder and f"{folder}/{SUCCESS}" in names and SUCCESS not in names
            if "/" in folder or is_other_runs or not is_output(last):
                raise foreign_file(shown(remote.url), name)
        if any(names) and not self._replaces:
            raise output_exists(f"{shown(remote.url)} already exists and holds output")
        return list(filter(None, names))


def _publishing_order(name: str) -> tuple[bool, bool, str]:
    return name == SUCCESS, name.endswith(SUCCESS), name


class Remote:
    def __init__(self, url: str, inputs: Iterable[str]) -> None:
        if is_web(url):
            hint = "write to a local path, or to a URL such as s3://bucket/out"
            raise ExprserError("bad-output-path", "a web server cannot be written to", hint)
        self.url = url
        self.system, path = file_system(url)
        self.path = path.rstrip("/")
        if set(path) & set("*?["):  # fsspec takes these as a glob when it moves or removes files.
            message = f"an output's URL cannot hold *, ? or [, as {shown(url)} does"
            raise ExprserError("bad-output-path", message, "choose another name")
        own = shown(self.system.unstrip_protocol(self.path))
        for source in inputs:
            if f"{source}/".startswith(f"{own}/"):
                raise output_is_input(own, source)

    def put(self, local: str, path: str) -> None:
        self.make_parent(path)
        self.system.put_file(local, path)

    def make_parent(self, path: str) -> None:
        # Where folders are real they must be made, but a mistyped bucket must not be.
        if not hasattr(self.system, "split_path"):
            self.system.makedirs(posixpath.dirname(path), exist_ok=True)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (ExprserError, MemoryError):
            raise
        except Exception as error:
            raise url_error(error, self.url, "write") from None
