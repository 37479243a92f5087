"""The progress bar on standard error, and the line that takes its place for a live input.

rich is imported only once a run on a terminal has lasted long enough to want a bar. A thread draws
it, because progress is reported only as tasks end, which can be minutes apart. It leaves no trace.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from datetime import UTC, datetime
from threading import Event, Thread
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from rich.progress import Progress

    from ..execute.live.run import Status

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


class StatusLine:
    """A context manager, to be called with each `Status`. Each replaces the one before."""

    def __init__(self) -> None:
        self._is_shown = False

    def __enter__(self) -> StatusLine:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __call__(self, status: Status) -> None:
        parts = [f"{status.rate:,.0f} records/s", f"watermark {_moment(status.watermark)}"]
        parts.append(f"{status.open_windows:,} open windows")
        parts += [f"lag {count:,} {unit}" for unit, count in status.lag.items()]
        parts += [f"{status.rejected:,} rejected"] if status.rejected else []
        # Wrapping is off meanwhile, since only the last row of a wrapped line could be erased.
        self._write(f"\x1b[?7l{', '.join(parts)}\x1b[?7h")
        self._is_shown = True

    def remove(self) -> None:
        if self._is_shown:
            self._write("")
        self._is_shown = False

    def _write(self, text: str) -> None:
        with suppress(OSError):  # The terminal may have been closed.
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _moment(seconds: float | None) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return "none" if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%F %T}Z"
    return f"{seconds:.0f}"


class SharedTerminal:
    """Standard output when it may reach the terminal: a result removes the bar and the line."""

    def __init__(self, stream: BinaryIO, bar: Bar, line: StatusLine) -> None:
        self._stream, self._bar, self._line = stream, bar, line
        self.flush, self.isatty = stream.flush, stream.isatty

    def write(self, data: bytes) -> int:
        self._bar.remove()
        self._line.remove()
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
