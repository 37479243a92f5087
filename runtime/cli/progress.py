"""The progress bar on standard error.

rich is imported only once a run on a terminal has lasted long enough to want a bar. The bar is
drawn by whoever reports progress, with no thread, and leaves no trace.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY = 0.25
_INTERVAL = 0.1


class Bar:
    """A context manager, to be called with the bytes done and, if known, the total."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _DELAY
        self._display: Progress | None = None

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __call__(self, done: int, total: int | None) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _INTERVAL
        if self._display is None:
            self._display = _display()
        phase = "finishing" if total and done >= total else "reading"
        task = self._display.task_ids[0]
        self._display.update(task, description=phase, completed=done, total=total, refresh=True)

    def remove(self) -> None:
        """Takes the bar away for good."""
        self._due = float("inf")
        if self._display:
            self._display.stop()
            self._display = None


class SharedTerminal:
    """Standard output when it is the bar's terminal too: the first result removes the bar."""

    def __init__(self, stream: BinaryIO, bar: Bar) -> None:
        self._stream, self._bar = stream, bar
        self.flush, self.isatty = stream.flush, stream.isatty

    def write(self, data: bytes) -> int:
        self._bar.remove()
        return self._stream.write(data)


def _display() -> Progress:
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    display.add_task("", total=None)
    display.start()
    # A run that is killed must not leave the terminal without a cursor.
    display.console.show_cursor()
    return display
