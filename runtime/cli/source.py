"""Runs a job file, which is the user's own Python.

A mistake in it is shown as an error at its line, not as a traceback through exprser.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from types import ModuleType
from typing import Any

from exprser.errors import ExprserError, Span

from ..api import Job
from ..failures import kind_of
from . import Signalled


def payload_of(argument: str) -> bytes:
    from exprser.capture import serialize

    found = defined_by(argument)
    return found.serialize() if isinstance(found, Job) else serialize(found)


def defined_by(argument: str) -> Job | Callable[..., Any]:
    """The job or function that `file.py` or `file.py:name` stands for."""
    path, name = (argument, "job") if argument.endswith(".py") else argument.rsplit(":", 1)
    with open(path, "rb") as file:
        source = file.read()
    # As with `python file.py`, it imports its neighbours; but its `__main__` block is not run.
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    stem = os.path.basename(path).removesuffix(".py")
    module = ModuleType(stem if stem not in sys.modules else "__job__")
    module.__file__ = path
    sys.modules[module.__name__] = module
    with _users_code(path):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    value = vars(module).get(name)
    if isinstance(value, Job) or (callable(value) and not _makes_a_job(value)):
        return value
    jobs = [f"{path}:{key}" for key, other in vars(module).items() if isinstance(other, Job)]
    found = f"it is {kind_of(value)}" if name in vars(module) else "it is not defined"
    raise ExprserError(
        "no-job",
        f"{name!r} in {path} is not a job: {found}",
        f"name one of {', '.join(jobs)}"
        if jobs
        else f"write `{name} = Job.lines()...`, or call what builds it, and do not run it",
    )


def _makes_a_job(function: Callable[..., Any]) -> bool:
    """Whether it is `def job(): ...` or `Job.lines`, and so not a function of a record."""
    code, owner = getattr(function, "__code__", None), getattr(function, "__self__", None)
    return owner is Job or isinstance(owner, Job) or (code is not None and not code.co_argcount)


@contextmanager
def _users_code(name: str) -> Iterator[None]:
    """While it runs, its prints go to standard error, and it sees none of exprser's arguments."""
    arguments, sys.argv = sys.argv, [name]
    try:
        with redirect_stdout(sys.stderr):
            yield
    except ExprserError as error:
        if error.span:
            raise
        raise ExprserError(error.code, error.message, error.hint, _place(error, name)) from None
    except Signalled:
        raise
    except (Exception, SystemExit) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error)
        raise ExprserError(
            "source-failed",
            f"{name} raised {type(error).__name__}{': ' * bool(reason)}{reason}",
            "running it with python shows the whole traceback",
            _place(error, name),
        ) from None
    finally:
        sys.argv = arguments


def _place(error: BaseException, path: str) -> Span | None:
    """The last line of `path` that the error passed through."""
    import traceback

    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        text = (error.text or "").rstrip("\n")
        return Span(error.filename, error.lineno, error.offset or 0, 1, text)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == path:
            return Span(path, frame.lineno or 0, text=frame.line or "")
    return None
