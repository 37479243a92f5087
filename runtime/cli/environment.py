"""Which environment variables a job file reads while `exprser build` runs it."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_INSTALLED = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_LOOKUP_MODULES = ("os", "collections.abc", "_collections_abc")
"""Where `os.getenv`, `os.environ.get` and `in` are defined."""


@contextmanager
def variables_read() -> Iterator[set[str]]:
    """Collects the variables that the author's code looks up, or that capture folds for it."""
    names: set[str] = set()
    encode = os.environ.encodekey  # Every lookup passes its key through this.

    def noting(name: str) -> str:
        caller = sys._getframe(1)
        if caller.f_code.co_name == "__getitem__" and _is_authors(caller):
            names.add(name)
        return encode(name)

    os.environ.encodekey = noting
    try:
        yield names
    finally:
        os.environ.encodekey = encode


def _is_authors(frame: FrameType) -> bool:
    """Python and installed packages read their own settings, which reach no payload."""
    while frame.f_back and frame.f_globals.get("__name__") in _LOOKUP_MODULES:
        frame = frame.f_back
    module, file = frame.f_globals.get("__name__", ""), frame.f_code.co_filename
    if module.startswith("exprser"):
        return bool(module.startswith("exprser.capture"))
    return not file.startswith((*_INSTALLED, "<frozen"))
