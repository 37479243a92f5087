"""The progress bar on standard error.

rich is imported only once a run on a terminal has lasted long enough to want a bar. A thread draws
it, because progress is reported only as tasks end, which can be minutes apart. It leaves no trace.
"""

from __future__ import annotations

from contextlib import suppress
from threading import Event, Thread
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY = 0.25
_INTERVAL = 0.2


class Bar:
    """A context manager, to be called with the bytes done and, if known, the total."""

    def __init__(self) -> None:
        self._state: tuple[int, int | None] | None = None
        self._removed = Event()
        self._thread = Thread(target=self._draw, daemon=True)

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __call__(self, done: int, total: int | None) -> None:
        first, self._state = self._state is None, (done, total)
        if first:
            self._thread.start()

    def remove(self) -> None:
        """Takes the bar away for good."""
        self._removed.set()
        if self._thread.is_alive():
            self._thread.join()

    def _draw(self) -> None:
        if self._removed.wait(_DELAY):
            return
        with suppress(OSError), _display() as display:  # The terminal may have been closed.
            # A run that is killed must not leave the terminal without a cursor.
            display.console.show_cursor()
            task = display.add_task("", total=None)
            while self._state:
                done, total = self._state
                phase = "finishing" if total and done >= total else "reading"
                display.update(task, description=phase, completed=done, total=total, refresh=True)
                if self._removed.wait(_INTERVAL):
                    return


class SharedTerminal:
    """Standard output when it may reach the bar's terminal: the first result removes the bar."""

    def __init__(self, stream: BinaryIO, bar: Bar) -> None:
        self._stream, self._bar = stream, bar
        self.flush, self.isatty = stream.flush, stream.isatty

    def write(self, data: bytes) -> int:
        self._bar.remove()
        return self._stream.write(data)


def _display() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.DownloadColumn(),
        "{task.elapsed:.0f} s",
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
