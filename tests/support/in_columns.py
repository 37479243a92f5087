"""Makes small inputs run in columns, on a fixed schedule and with no failure of a kernel hidden."""

from contextlib import contextmanager
from itertools import cycle
from unittest import mock

from exprser_runtime.execute import task
from exprser_runtime.formats.columns import chunks, pacer
from exprser_runtime.job import settings


@contextmanager
def in_columns(chunk=200, turns=(True,)):
    """Text is read `chunk` bytes at a time. `turns` says, over and over, which go in columns."""
    schedule = cycle(pacer.Turn(columns, 1) for columns in turns)
    with (
        mock.patch.multiple(chunks, _CHUNK=chunk, _SMALLEST=1, _OPENING=12),
        mock.patch.multiple(pacer, LARGE_INPUT=0, _FEWEST=1),
        mock.patch.multiple(settings, LARGE_INPUT=0),
        mock.patch.multiple(task, _KERNEL_FAILURES=()),
        mock.patch.object(pacer.Pacer, "next_turn", lambda _: next(schedule)),
    ):
        yield
