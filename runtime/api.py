"""A job, and the ways to run it.

A job holds formats and expressions, never a path. Each run loads the job's own payload under the
run's policy, so a job behaves the same whether it was built here or has travelled.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack, cast, overload

from exprser import parameters
from exprser.errors import ExprserError
from exprser.values.records import noting_classes

from . import engines
from .failures import kind_of
from .formats.spec import file_format
from .io.files import Files
from .io.frames import is_frame
from .io.kafka import topic_at
from .job.classes import restored
from .job.operators import input_names, load_steps, option
from .job.settings import Options, Request, Streaming, only_run_is_live, settings_from
from .job.shorthands import Shorthands
from .job.signatures import Input, Pairs, Sink, Source, T
from .plan.redaction import Redactor, masking

if TYPE_CHECKING:
    import pyarrow
    from pyspark import RDD

    from exprser.tree import Step

    from .execute.events import Records
    from .execute.execution import Execution
    from .execute.summary import Summary
    from .job.preview import Preview


class Job(Shorthands[T]):
    """A graph of steps from inputs to results. A `Job[T]` gives records of type `T`.

    >>> words = Job.lines().flat_map(str.split).count_by_value()
    >>> words.collect(["to be or not to be"])
    [('be', 2), ('not', 1), ('or', 1), ('to', 2)]

    A source is `Files` or a path, a stream, a data frame or any iterable; or a dict of those by
    input name.
    """

    __slots__ = ()

    def collect(self, source: Source, **options: Unpack[Options]) -> list[T]:
        """The results as a list, or a dict of lists if the job has named outputs."""
        request = self._request(source, options)
        names = self._output_names()
        results: list[list[Any]] = [[] for _ in names or [""]]
        for output, records in self._batches(request, options, False):
            results[output] += records
        return cast("list[T]", _by_name(names, results))

    def stream(self, source: Source, **options: Unpack[Options]) -> Iterator[T]:
        """The results, lazily. With named outputs, each comes as `(name, record)`."""
        request = self._request(source, options)
        return _records(self._batches(request, options, True), self._output_names())

    def run(self, source: Source, sink: Sink, **options: Unpack[Options]) -> Summary:
        """Writes the results to a folder, a file, a Kafka topic, a stream, a list or a callable.

        A path is one file if its suffix names a format, as in "out.csv" or "out.jsonl.gz".
        """
        if topic := topic_at(sink, options.get("kafka_config")):
            options["format"] = options.get("format") or "jsonl"
        target = sink if topic is None else topic
        request = self._request(source, options, target)
        summary = self._into(target, partial(_engine(request, options).run, request), request.steps)
        return summary._replace(params=request.params)

    def to_arrow(self, source: Source, **options: Unpack[Options]) -> pyarrow.Table:
        """The results as a `pyarrow.Table`, or a dict of tables if the job has named outputs.

        Its columns and types are those that `format="parquet"` would write.
        """
        from .execute.sinks import ArrowTables

        options["format"], tables = "parquet", ArrowTables()
        self.run(source, cast(Sink, tables), **options)
        return tables.get("", dict(tables))

    def apply(
        self,
        source: Source,
        on_summary: Callable[[Summary], object] | None = None,
        **options: Unpack[Options],
    ) -> RDD[T]:
        """Runs on Spark, now, and gives the results as an RDD, or a dict of RDDs by output.

        A source may be an RDD or a DataFrame. `on_summary` is given the counters.
        """
        from .engines import spark

        engine = engines.choose(options.get("engine") or "spark")
        if not isinstance(engine, spark.Engine):
            raise ExprserError("bad-setting", "apply runs only on Spark", "use collect or run")
        request = self._request(source, options)
        rdds, summary = engine.apply(request)
        if on_summary:
            on_summary(summary._replace(params=request.params))
        return _by_name(self._output_names(), rdds)

    @overload
    def map_side(
        self, source: Source, sink: None = None, **options: Unpack[Options]
    ) -> Iterator[tuple[Any, Any]]: ...

    @overload
    def map_side(self, source: Source, sink: Sink, **options: Unpack[Options]) -> Summary: ...

    def map_side(
        self, source: Source, sink: Sink | None = None, **options: Unpack[Options]
    ) -> Iterator[tuple[Any, Any]] | Summary:
        """The pairs that would go into the job's first shuffle, in input order.

        They come lazily, or go to `sink` as in `run`; a stream or folder gets JSON lines.
        """
        from .execute.sides import map_side

        options["format"] = options.get("format") or file_format(sink) or "jsonl"
        execution = map_side(self._request(source, options, sink))
        return self._finish(execution, sink)

    @overload
    def reduce_side(
        self, source: Source, sink: None = None, *, reads: str = ..., **options: Unpack[Options]
    ) -> Iterator[T]: ...

    @overload
    def reduce_side(
        self, source: Source, sink: Sink, *, reads: str = ..., **options: Unpack[Options]
    ) -> Summary: ...

    def reduce_side(
        self,
        source: Source,
        sink: Sink | None = None,
        *,
        reads: str = "jsonl",
        **options: Unpack[Options],
    ) -> Iterator[T] | Summary:
        """The job's results, from pairs that are sorted by key, lazily or into `sink`.

        From files or a stream, it reads pairs in the format `reads`: "jsonl" or "records".
        """
        from .execute.sides import ReduceSide

        if reads not in ("jsonl", "records"):
            raise ExprserError("bad-setting", f"reads cannot be {reads!r}", "use jsonl or records")
        return self._finish(ReduceSide(self._request(source, options, sink), reads), sink)

    def explain(self, *, columnar: bool = False) -> str:
        """The stages that the job runs as, and the steps that are fused in each.

        With `columnar`, it also says which steps run in columns, and why others do not.
        """
        from .plan.explain import explain
        from .plan.planner import plan

        planned = plan(parameters.with_placeholders(self.steps()))
        if not columnar:
            return explain(planned)
        from .codegen.columns.remarks import remarks

        return explain(planned, remarks(planned))

    def preview(self, source: Source, n: int = 5, **options: Unpack[Options]) -> Preview:
        """The first `n` records after each step, as a table. A step that fails shows its error."""
        from .job import preview
        from .job.diagram import step_label

        if type(n) is not int or n < 1:
            raise ExprserError("bad-setting", f"n cannot be {n!r:.60}", "give a count, 1 or more")
        request = self._request(source, options)
        sources = {name: preview.reopener(given) for name, given in request.sources.items()}
        columns = preview.csv_columns(request.steps)
        jobs: list[Job] = []
        shown = preview.Preview()
        for position, step in enumerate(self.steps()):
            job: Job = Job(step, [jobs[earlier] for earlier in step.inputs], self._policy)
            job._classes = self._classes
            jobs.append(job)
            if step.op == "outputs":
                continue
            if step.op != "json_report":  # No step can follow a report.
                job = preview.naming_columns(job, jobs, columns)
            steps = job.steps()
            own: Options = {"workers": 1, **options, "follow": False, "checkpoint": None}
            own["params"] = {name: request.params[name] for name in parameters.declared(steps)}
            inputs = {name: sources[name]() for name in input_names(steps)}
            label = step_label(request.steps, position)
            shown.append(preview.first_records(label, partial(job.stream, inputs, **own), n))
        return shown

    def _repr_svg_(self) -> str:
        from .job.diagram import svg

        return svg(self.steps())

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            from .job.hints import missing_method

            raise missing_method(self, name)

    def _finish(self, execution: Execution, sink: Sink | None) -> Iterator[Any] | Summary:
        if sink is not None:
            return self._into(sink, execution.write, execution.plan.steps)
        names = [output.name for output in execution.plan.outputs if output.name]
        return _records(self._restored(execution.records(), execution.plan.steps), names)

    def _batches(self, request: Request, options: Options, eager: bool) -> Generator[Records]:
        with masking(request.steps):
            return self._restored(_engine(request, options).stream(request, eager), request.steps)

    def _restored(self, batches: Iterator[Records], steps: Sequence[Step]) -> Generator[Records]:
        """The batches, with the caller's own record classes. The inputs' classes count too."""
        classes = dict(self._classes)
        try:
            while True:
                with noting_classes(classes), masking(steps):
                    batch = next(batches, None)
                if batch is None:
                    return
                yield batch._replace(records=restored(batch.records, classes)) if classes else batch
        finally:
            getattr(batches, "close", bool)()

    def _into(self, sink: Any, run: Callable[[Any], Summary], steps: Sequence[Step]) -> Summary:
        """Calls `run` with `sink`. A list or a callable gets the caller's own record classes."""
        classes = dict(self._classes)
        start = len(sink) if isinstance(sink, list) else None
        with noting_classes(classes), masking(steps):
            if callable(sink) and not hasattr(sink, "write"):
                summary = run(lambda record: sink(restored(record, classes) if classes else record))
            else:
                summary = run(sink)
        if classes and start is not None:
            sink[start:] = restored(sink[start:], classes)
        return summary._replace(notes=tuple(map(Redactor(steps).paths, summary.notes)))

    def _output_names(self) -> tuple[str, ...]:
        return option(self._step, "names") if self._step.op == "outputs" else ()

    def _request(self, source: Any, options: Options, sink: Any = None) -> Request:
        settings = settings_from(options, sink)
        payload, policy = self.serialize(), options.get("policy") or self.default_policy()
        # Code that runs here gets its own copy of the captured values, which a result may hold.
        reusable = settings.isolate and policy is self._policy
        steps = load_steps(payload, policy, self._checked if reusable else ())
        params = parameters.checked(steps, options.get("params"))
        policy = policy.with_keys(parameters.secret_names(steps))
        steps = parameters.bind(steps, params, policy)
        sources = bound_sources(source, input_names(steps))
        trusted, streaming = self._policy is None, Streaming.of(options)
        return Request(payload, steps, policy, sources, settings, trusted, params, streaming)


if TYPE_CHECKING:

    class NamedOutputs(Job[tuple[str, Any]]):
        """What type checkers see of `Job.outputs(...)`: a job with a result for each name."""

        def collect(  # type: ignore[override]
            self, source: Source, **options: Unpack[Options]
        ) -> dict[str, list[Any]]: ...

        def to_arrow(
            self, source: Source, **options: Unpack[Options]
        ) -> dict[str, pyarrow.Table]: ...

        def apply(
            self,
            source: Source,
            on_summary: Callable[[Summary], object] | None = None,
            **options: Unpack[Options],
        ) -> dict[str, RDD[Any]]: ...


def map_reduce(
    mapper: Callable[[Any], Pairs] | str,
    reducer: Callable[[Any, list[Any]], Pairs] | str,
    records: Input,
    **options: Unpack[Options],
) -> list[tuple[Any, Any]]:
    """Runs a whole job on Python values, and gives its pairs sorted by key.

    >>> map_reduce(lambda line: [(word, 1) for word in line.split()],
    ...            lambda word, counts: (word, sum(counts)),
    ...            ["first line", "second line"])
    [('first', 1), ('line', 2), ('second', 1)]
    """
    start: Job = Job.lines() if isinstance(records, Files | str | os.PathLike) else Job.records()
    job = start.mapper(mapper).reducer(reducer).sort_by_key()
    return job.collect({"input": records}, **options)


def _engine(request: Request, options: Options) -> engines.Engine:
    """The one that was asked for. An RDD or a DataFrame can be read only by Spark."""
    distributed = any(map(engines.is_sparks, request.sources.values()))
    engine = engines.choose(options.get("engine") or ("spark" if distributed else None))
    if request.streaming.is_asked_for and not hasattr(engine, "runs_live"):
        raise only_run_is_live()
    if distributed and not hasattr(engine, "apply"):
        raise ExprserError(
            "wrong-inputs", "only Spark can read an RDD or a DataFrame", 'use engine="spark"'
        )
    return engine


def _by_name(names: Sequence[str], results: Sequence[Any]) -> Any:
    """A dict of each named output's result, or the only result of a job that names none."""
    return dict(zip(names, results, strict=True)) if names else results[0]


def _records(batches: Generator[Records], names: Any) -> Iterator[Any]:
    with closing(batches):
        for output, records in batches:
            yield from ((names[output], record) for record in records) if names else records


def bound_sources(source: Any, names: list[str]) -> dict[str, Any]:
    """Each input's source."""
    example = "{" + ", ".join(f"{name!r}: ..." for name in names) + "}"
    if not isinstance(source, Mapping):
        if len(names) > 1:
            message = f"the job has {len(names)} inputs, but was given one source"
            raise ExprserError("wrong-inputs", message, f"give a dict: {example}")
        source = {names[0]: source}
    if source.keys() != set(names):
        given = ", ".join(f"{name!r:.60}" for name in list(source)[:8]) or "none"
        raise ExprserError(
            "wrong-inputs",
            f"the job's inputs are {', '.join(map(repr, names))}, but was given {given}",
            f"give {example}; to read a dict's own pairs, pass its .items()",
        )
    return {name: _source(source[name]) for name in names}


def _source(source: Any) -> Any:
    paths = source if isinstance(source, list | tuple) else ()
    if isinstance(source, str | os.PathLike) or (
        paths and all(isinstance(path, os.PathLike) for path in paths)
    ):
        return Files(source)
    readable = isinstance(source, Files | Iterable) or hasattr(source, "read")
    if not readable and not is_frame(source) and not engines.is_sparks(source):
        raise ExprserError(
            "wrong-inputs",
            f"a job cannot read {kind_of(source)}",
            "give a path, Files(...), a stream, a data frame, or an iterable of records",
        )
    return source
