"""What whoever runs a job may choose. Only `params` changes a result."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from exprser.errors import ExprserError
from exprser.policy import Policy
from exprser.tree import Step

from ..formats import OutputFormat, output_format
from ..formats.columns.pacer import LARGE_INPUT
from ..formats.spec import COMPRESSIONS, file_format
from ..sandbox.limits import parse_size

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    from ..engines import Engine
    from ..execute.live.run import Status

MEMORY_PER_WORKER = 512 << 20
_LEAST_PER_WORKER = 64 << 20
_MAX_DEFAULT_WORKERS = 32
_SMALLEST_BUFFER, _LARGEST_BUFFER = 1 << 20, 32 << 20
_SHORTEST_RUN = 3 << 20
_KINDS: tuple[tuple[str, Any, str], ...] = (
    ("policy", Policy, "give a Policy, such as Policy.from_file(path)"),
    ("params", Mapping, "give a dict of values by name"),
    ("rejects", str | os.PathLike, "give a file's path"),
    ("progress", Callable, "give a function of the bytes read and their total"),
    ("checkpoint", str | os.PathLike, "give a folder's path"),
    ("kafka_config", str | os.PathLike, "give a file's path"),
    ("status", Callable, "give a function of one Status"),
    ("follow", bool, "give True or False"),
    ("overwrite", bool, "give True or False"),
    ("isolate", bool, "give True or False"),
    ("allow_unconfined", bool, "give True or False"),
    ("columnar", bool, "give True or False"),
)


class Options(TypedDict, total=False):
    """The keywords of `collect`, `stream` and `run`. docs/jobs.md describes each."""

    workers: int | None
    memory: int | str | None
    on_error: str | None
    rejects: str | os.PathLike[str] | None
    overwrite: bool
    policy: Policy | None
    params: Mapping[str, Any] | None
    engine: str | Engine | SparkSession | SparkContext | None
    isolate: bool
    allow_unconfined: bool
    timeout: float | None
    progress: Callable[[int, int | None], object] | None
    format: str | OutputFormat | None
    columns: Sequence[str] | None
    raw: bool
    compression: str | None
    reducers: int | None
    columnar: bool
    follow: bool
    checkpoint: str | os.PathLike[str] | None
    idle: float | None
    kafka_config: str | os.PathLike[str] | None
    status: Callable[[Status], object] | None


class Streaming(NamedTuple):
    """The options for live inputs. docs/streams.md describes each. No child is told them."""

    follow: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    idle: float | None = None
    kafka_config: str | os.PathLike[str] | None = None
    status: Callable[[Status], object] | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Streaming:
        return cls(**{name: options[name] for name in cls._fields if name in options})

    @property
    def is_asked_for(self) -> bool:
        """Whether even files are to be read as live inputs."""
        return bool(self.follow) or self.checkpoint is not None


class Handling(NamedTuple):
    """How a task treats its memory and its bad records."""

    buffer: int = _LARGEST_BUFFER
    """About how many bytes of pairs a task holds before it spills them."""
    skip: bool = False
    report: bool = False
    """Each skipped record is located and given as `Rejected`, and not only counted."""
    run: int | None = None
    """The size at which a task spills early when its keys do not repeat.

    Pairs that fit in the processor's cache are sorted and written twice as fast.
    """
    ordered: bool = True
    """If not, combined pairs leave in any order, for an engine that sorts them anyway."""
    sorts: bool = True
    """If not, all pairs leave in the order that they came in, for a broadcast join."""
    columnar: bool = False
    """The task may use Arrow, which a confined process must then have imported."""
    shares: int | None = None
    """How many ranges of keys each shuffle is to be read in, if a cluster's user has chosen."""

    @property
    def merging(self) -> int:
        """About how many bytes of blocks a merge holds: with short runs, what fits in cache."""
        return min(self.buffer, 3 * self.run) if self.run else self.buffer


class Settings(NamedTuple):
    workers: int | None = None
    memory: int | None = None
    skip: bool = False
    rejects: str | os.PathLike[str] | None = None
    overwrite: bool = False
    isolate: bool = False
    timeout: float | None = None
    progress: Callable[[int, int | None], object] | None = None
    format: OutputFormat = OutputFormat()
    reducers: int | None = None
    columnar: bool = True
    compression: str = ""
    """The compression's file suffix, such as ".gz"."""
    allow_unconfined: bool = False

    def worker_count(self) -> int:
        if self.workers:
            return self.workers
        affinity = getattr(os, "sched_getaffinity", None)
        cores = min(len(affinity(0)) if affinity else os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
        return max(1, min(cores, self.memory // _LEAST_PER_WORKER)) if self.memory else cores

    def reporting_rejects(self) -> Settings:
        """These settings, with each skipped record reported at once, even if no file is to keep it.

        A task gives its counts only as it ends, and a task that reads a pipe may be stopped first.
        """
        return self._replace(rejects=os.devnull) if self.skip and self.rejects is None else self

    def share(self, workers: int) -> int:
        """Each worker's memory."""
        return self.memory // workers if self.memory else MEMORY_PER_WORKER

    def handling(self, workers: int, size: int | None = None) -> Handling:
        """`size` is the input's bytes. A larger input needs longer runs, to merge in one pass."""
        buffer = min(max(self.share(workers) // 8, _SMALLEST_BUFFER), _LARGEST_BUFFER)
        run = max(size // 32, _SHORTEST_RUN) if size else None
        columnar = self.columnar and (size is None or size >= LARGE_INPUT)
        return Handling(buffer, self.skip, self.rejects is not None, run, columnar=columnar)


class Request(NamedTuple):
    """A job, bound to its inputs, for an engine to run."""

    payload: bytes
    steps: tuple[Step, ...]
    """Loaded from `payload` under `policy`, with `params` bound."""
    policy: Policy
    """Holds the keys of the secrets that the job uses, and no others."""
    sources: dict[str, Any]
    """By input name: `Files`, a stream or an iterable."""
    settings: Settings
    trusted: bool
    """This process built the job from its own code."""
    params: Mapping[str, Any] = {}
    streaming: Streaming = Streaming()


def settings_from(options: Options, sink: object = None) -> Settings:
    """The name of a file that is the `sink` says what the format and compression are."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise _bad(
            f"there is no setting {min(unknown)}=", f"use {', '.join(Options.__annotations__)}"
        )
    for name in "workers", "reducers":
        count = options.get(name)
        if count is not None and (type(count) is not int or not 0 < count <= 1024):
            raise _bad(f"{name} cannot be {count!r}", "give a number from 1 to 1024")
    timeout, rejects = options.get("timeout"), options.get("rejects")
    for name in "timeout", "idle":
        seconds = options.get(name)
        if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < 1e8):
            raise _bad(f"{name} cannot be {seconds!r}", "give a positive number of seconds")
    if options.get("checkpoint") == "":
        raise _bad("checkpoint cannot be empty", "give a folder's path")
    for name, kind, hint in _KINDS:
        if (value := options.get(name)) is not None and not isinstance(value, kind):
            raise _bad(f"{name} cannot be {value!r:.60}", hint)
    on_error = options.get("on_error") or ("fail" if rejects is None else "skip")
    if on_error not in ("fail", "skip"):
        raise _bad(f"on_error cannot be {on_error!r}", 'give "fail" or "skip"')
    if rejects is not None and on_error == "fail":
        raise _bad("rejects keeps skipped records, but none is skipped", 'set on_error to "skip"')
    memory, fmt = options.get("memory"), _format(options, sink)
    return Settings(
        workers=options.get("workers"),
        memory=None if memory is None else parse_size(memory),
        skip=on_error == "skip",
        rejects=rejects,
        overwrite=options.get("overwrite", False),
        isolate=options.get("isolate", False),
        allow_unconfined=options.get("allow_unconfined", False),
        timeout=timeout,
        progress=options.get("progress"),
        format=fmt,
        compression=_compression(options.get("compression"), fmt, sink),
        reducers=options.get("reducers"),
        columnar=options.get("columnar") is not False,
    )


_UNWRITTEN_SUFFIXES = (".xlsx", ".xls", ".zip", ".tar", ".tgz", *COMPRESSIONS.values())
"""Whoever ends an output path so expects a file, and not a folder of TSV."""


def _format(options: Options, sink: Any) -> OutputFormat:
    chosen, named = options.get("format"), file_format(sink)
    if not named and isinstance(sink, str | os.PathLike) and not os.path.isdir(sink):
        suffix = os.path.splitext(sink)[1].lower()
        if suffix in _UNWRITTEN_SUFFIXES:
            hint = "end the name in .csv, .tsv, .jsonl or .parquet, or in / to make it a folder"
            raise _bad(f"{sink} looks like a file, but names no format that can be written", hint)
    if not isinstance(chosen, OutputFormat):
        layout = {"columns": options.get("columns"), "raw": options.get("raw")}
        given = {name: value for name, value in layout.items() if value not in (None, False)}
        chosen = output_format(chosen or named or ("csv" if given else "tsv"), given)
    if named not in (None, chosen.kind):
        hint = "leave the format out, or end the path in / to make it a folder"
        raise _bad(f"{sink} names a {named} file, but the format is {chosen.kind}", hint)
    return chosen


def _compression(name: str | None, fmt: OutputFormat, sink: Any) -> str:
    is_parquet = fmt.kind == "parquet"
    known = {k: v for k, v in COMPRESSIONS.items() if not is_parquet or k in ("gzip", "zstd")}
    suffix = next((x for key, x in known.items() if name in (key, x, x[1:])), "")
    if name is not None and not suffix:
        raise _bad(f"compression cannot be {name!r:.60}", f"give one of {', '.join(known)}")
    if not file_format(sink):
        return suffix
    ending = os.path.splitext(sink)[1].lower()
    if ending not in COMPRESSIONS.values():
        ending = ""
    if is_parquet and ending:
        raise _bad(
            "Parquet compresses its own pages", "end the name in .parquet, and set compression"
        )
    if not is_parquet and suffix not in ("", ending):
        raise _bad("a file is compressed as its name says", f"end the name in {suffix}")
    return suffix or ending


def _bad(message: str, hint: str) -> ExprserError:
    return ExprserError("bad-setting", message, hint)


def only_run_is_live() -> ExprserError:
    return _bad("follow and checkpoint need the local engine", "use them with its run or stream")
