"""Writing files without harm: never over an input, never half done, and with clear errors."""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from exprser.errors import ExprserError


def storage_error(error: OSError, path: str = "") -> ExprserError:
    """`error` with a code. `path` is the name that the user knows the file by."""
    path = path or (os.fsdecode(error.filename) if isinstance(error.filename, str | bytes) else "")
    message = ": ".join(filter(None, [path, error.strerror or str(error)]))
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ExprserError(
            "disk-full", message, "free some space, or point the output or TMPDIR at another disk"
        )
    return ExprserError("file-error", message, "check the path and its permissions" if path else "")


@contextmanager
def file_errors(path: str = "") -> Iterator[None]:
    """Raises the block's `OSError` as a `storage_error`. A closed pipe is nobody's error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise storage_error(error, path) from None


def is_url(path: str) -> bool:
    return "://" in path and re.match(r"[\w+.:-]+://", path) is not None


def refuse_url(path: str) -> None:
    if is_url(path) or not path:
        raise ExprserError(
            "bad-output-path",
            "this output must be a local path" + ", not a URL" * bool(path),
            "give a path on this machine",
        )


def is_within(path: str, folder: str) -> bool:
    inner, outer = (os.path.join(os.path.realpath(name), "") for name in (path, folder))
    return inner.startswith(outer)


def refuse_inputs(path: str, inputs: Iterable[str]) -> None:
    """Refuses to write to `path` if it is, or holds, one of `inputs`."""
    for source in inputs:
        if not is_url(source) and is_within(source, os.path.expanduser(path)):
            raise output_is_input(path, source)


def output_is_input(path: str, source: str) -> ExprserError:
    return ExprserError(
        "output-is-input",
        f"writing to {path} would replace or mix with the input {source}",
        "choose another place for the output",
    )


def sync(path: str) -> None:
    """Waits for `path` to reach the disk, which is when some disks first report being full."""
    if sys.platform != "win32":
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
        finally:
            os.close(fd)


@contextmanager
def replacing(path: str, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    refuse_url(path)
    if is_device(path):
        # Opened anew, a file that the stream is redirected to would get a second write position.
        standard = {"/dev/stdout": 1, "/dev/stderr": 2}.get(path)
        with open(os.dup(standard) if standard else path, "ab") as file:
            yield file
        return
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    aside = os.path.join(folder, f".{name[:50]}.{os.urandom(4).hex()}")
    try:
        with open(aside, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        sync(aside)
        os.replace(aside, target)
    except OSError as error:
        if error.filename == aside:
            raise storage_error(error, path) from None
        raise
    finally:
        with suppress(OSError):
            os.unlink(aside)


def is_device(path: str) -> bool:
    """Whether `path` is written through and never replaced, as /dev/stderr and pipes are."""
    return path.startswith(("/dev/std", "/dev/fd/")) or (
        os.path.exists(path) and not os.path.isfile(path)
    )
