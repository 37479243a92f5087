"""An output folder that is either complete or plainly not.

Files are written in a hidden folder, moved into place once all are on disk, and `_SUCCESS` comes
last. The only things ever deleted are an earlier run's output, when `overwrite` asks for that,
and the hidden folder of a run that is no longer alive.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import BinaryIO, Self

from exprser.errors import ExprserError

from ..formats.spec import OutputFormat
from .storage import file_errors, is_within, refuse_inputs, refuse_url, sync

SUCCESS, MANIFEST = "_SUCCESS", "_manifest"
_ASIDE = ".exprser-"
_OUTPUT = re.compile(
    r"part-\d{5,}(\.(tsv|jsonl?|csv|records|parquet))?(\.(gz|zst|bz2|xz))?|.+-[mr]-0\d{4}.*"
    r"|_SUCCESS|_manifest"
)


def is_output(name: str) -> bool:
    """Whether a run could have written a file of this name."""
    return bool(_OUTPUT.fullmatch(name))


def output_exists(message: str) -> ExprserError:
    hint = "replace it with --overwrite (overwrite=True), or choose another path"
    return ExprserError("output-exists", message, hint)


def foreign_file(folder: str, name: str) -> ExprserError:
    return ExprserError(
        "output-exists",
        f"{folder} already exists and holds {name}, which is not a job's output",
        "choose a new or empty folder; --overwrite replaces only earlier output",
    )


def part_name(fmt: OutputFormat, index: int, map_only: bool = False) -> str:
    """Names sort in the order of their indexes."""
    if fmt.kind == "report":
        ext = f".{fmt.ext}" if fmt.ext[:1].isalnum() else fmt.ext
        return f"{fmt.file}-{'m' if map_only else 'r'}-{index:05}{ext}"
    return f"part-{index:05}.{fmt.kind}"


class OutputFolder:
    """A context manager. Leaving it without `commit` removes all that was written."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        inputs: Iterable[str] = (),
        rejects: str | os.PathLike[str] | None = None,
    ) -> None:
        self.path = os.fspath(path)
        refuse_url(self.path)
        self._target = os.path.realpath(os.path.expanduser(self.path))
        if rejects is not None and is_within(os.fspath(rejects), self._target):
            raise ExprserError(
                "bad-output-path",
                f"the rejects file is inside {self.path}, among the results",
                "keep the rejects beside the output folder",
            )
        self._overwrite = overwrite
        self._files: dict[str, None] = {}
        self._lock: int | None = None
        # An existing folder may be a mount point or somebody's working folder, so it stays.
        self._inside = os.path.lexists(self._target)
        if self._inside:
            refuse_inputs(self.path, inputs)
        self._home = self._target if self._inside else os.path.dirname(self._target)
        self._aside = os.path.join(self._home, _ASIDE + os.urandom(8).hex())

    def __enter__(self) -> Self:
        with file_errors(self.path):
            if self._inside:
                self._replaced()
            os.makedirs(self._aside)
            self._lock = claim(self._aside)
            _remove_abandoned(self._home)
        return self

    def create(self, name: str, output: str = "") -> BinaryIO:
        """A new file, in the subfolder `output` if one is named. The caller closes it."""
        for part in filter(None, (name, output)):
            if (
                os.path.basename(part) != part
                or part.startswith(".")
                or part == SUCCESS
                or "\0" in part
            ):
                raise ExprserError(
                    "bad-output-name",
                    f"{part!r} cannot name a file in the output folder",
                    "use letters, digits and underscores",
                )
        path = os.path.join(self._aside, output, name)
        with file_errors(self.path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with suppress(FileNotFoundError):
                os.unlink(path)  # A failed attempt may still hold the old file open.
            self._files[path] = None
            return open(path, "xb")

    def commit(self, extra: Mapping[str, bytes] | None = None) -> None:
        """Publishes the files, and with them the side files in `extra`."""
        with file_errors(self.path):
            for name, data in (extra or {}).items():
                with self.create(name) as file:
                    file.write(data)
            for path in self._files:
                sync(path)
            subfolders = {os.path.dirname(path) for path in self._files} - {self._aside}
            if self._inside or os.path.lexists(self._target):
                self._move_in()
            else:
                os.rename(self._aside, self._target)
            for folder in sorted(subfolders):
                mark_complete(os.path.join(self._target, os.path.basename(folder)))
            mark_complete(self._target)

    def __exit__(self, *_: object) -> None:
        if os.path.exists(self._aside):
            _remove(self._aside)
        if self._lock is not None:
            os.close(self._lock)

    def clear(self) -> None:
        """Deletes an earlier run's output, if `overwrite` allows. Refuses any other contents."""
        for path in self._replaced():
            (os.rmdir if os.path.isdir(path) else os.unlink)(path)

    def _move_in(self) -> None:
        lock = claim(self._target, wait=True)  # Two runs must not mix their files.
        try:
            self.clear()
            for name in os.listdir(self._aside):
                os.rename(os.path.join(self._aside, name), os.path.join(self._target, name))
        finally:
            if lock is not None:
                os.close(lock)

    def _replaced(self) -> list[str]:
        """The earlier output, in an order for deletion that takes `_SUCCESS` away first."""
        if not os.path.isdir(self._target):
            raise ExprserError(
                "output-exists", f"{self.path} exists and is not a folder", "choose another folder"
            )
        earlier, foreign = _contents(self._target, nested=True)
        if foreign:
            raise foreign_file(self.path, os.path.relpath(foreign[0], self._target))
        if earlier and not self._overwrite:
            raise output_exists(f"{self.path} already exists and holds output")
        return earlier


def _contents(folder: str, nested: bool) -> tuple[list[str], list[str]]:
    """What a job may have written in `folder`, and what else is there. Hidden files are neither."""
    earlier: list[str] = []
    foreign: list[str] = []
    names = sorted(os.listdir(folder), key=lambda name: (name != SUCCESS, name))
    for name in names:
        path = os.path.join(folder, name)
        if name.startswith("."):
            continue
        if os.path.islink(path):
            foreign.append(path)
        elif not os.path.isdir(path):
            (earlier if is_output(name) else foreign).append(path)
        # A finished folder in an unfinished one is some other run's output, not a named output.
        elif nested and (SUCCESS in names or not os.path.exists(os.path.join(path, SUCCESS))):
            ours, others = _contents(path, nested=False)
            only_ours = ours and len(ours) == len(os.listdir(path))
            earlier += [*ours, path]
            foreign += others or [path] * (not only_ours)
        else:
            foreign.append(path)
    return earlier, foreign


def mark_complete(folder: str) -> None:
    sync(folder)
    with open(os.path.join(folder, SUCCESS), "wb"):
        pass


def claim(folder: str, wait: bool = False) -> int | None:
    """A descriptor that holds a lock on `folder`, or None if that cannot be had."""
    if sys.platform == "win32":
        return None
    import fcntl

    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        os.close(fd)
        return None
    return fd


def _remove_abandoned(home: str) -> None:
    """Frees the space of killed runs. A live run locks its folder before writing there."""
    with suppress(OSError):
        for name in os.listdir(home):
            path = os.path.join(home, name)
            if re.fullmatch(re.escape(_ASIDE) + "[0-9a-f]{16}", name) and os.listdir(path):
                lock = claim(path)
                if lock is not None:
                    _remove(path)
                    os.close(lock)


def _remove(folder: str) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
