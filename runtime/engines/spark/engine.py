"""Binds a job to a Spark session: the user's own, or a local one that lasts for the run."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from exprser.errors import ExprserError, missing_extra

from ...execute.cluster.driver import ClusterExecution
from ...execute.cluster.nodes import node_setup
from ...execute.events import Records
from ...execute.schedule import Executor
from ...execute.sinks import Encoding
from ...execute.summary import Summary
from ...formats import InputFormat
from ...io.files import Files
from ...job.settings import Request
from ...plan.planner import plan
from ...plan.stages import Source
from .. import is_sparks
from .connect import ConnectExecutor, is_connect
from .executor import Partitions, SparkExecutor
from .frames import Frame, narrowed, suits_arrow
from .task import records_of


class Engine:
    """`session` is a SparkSession or a SparkContext. Without one, the active session is used, or
    else one is made with the properties `defines`.
    """

    def __init__(self, session: Any = None, defines: Mapping[str, object] | None = None) -> None:
        self._session, self._defines = session, defines or {}

    def run(self, request: Request, sink: Any) -> Summary:
        return _OnSpark(self, request).write(sink)

    def stream(self, request: Request, eager: bool) -> Iterator[Records]:
        return _OnSpark(self, request).records()

    def apply(self, request: Request) -> tuple[list[Any], Summary]:
        """An RDD for each of the job's outputs."""
        if not any(map(is_sparks, request.sources.values())) and not self._session:
            raise ExprserError(
                "wrong-inputs",
                "apply needs an RDD or a DataFrame, or else a session",
                "give one as the source, or add engine=spark with your own session",
            )
        if self.connect_session(request):
            raise ExprserError(
                "no-spark",
                "apply gives an RDD, and Spark Connect has none",
                "use collect or run, or spark.createDataFrame(job.to_arrow(frame))",
            )
        execution = _OnSpark(self, request)
        execution.kept = []
        summary = execution.write([])
        context = execution.context
        return [
            context.union(
                [rdd.mapPartitions(partial(records_of, at)) for rdd in execution.kept]
                or [context.emptyRDD()]
            )
            for at in range(len(execution.plan.outputs))
        ], summary

    def connect_session(self, request: Request) -> Any:
        """The Spark Connect session that the job was given, itself or through a DataFrame."""
        found = next(filter(is_connect, [self._session, *request.sources.values()]), None)
        return getattr(found, "sparkSession", found)

    @contextmanager
    def context(self, workers: int | None) -> Iterator[Any]:
        try:
            from pyspark import SparkConf, SparkContext
        except ImportError:
            raise missing_extra("spark", "the Spark engine needs pyspark") from None
        if found := self._session or SparkContext._active_spark_context:
            yield getattr(found, "sparkContext", found)
            return
        # `spark-submit` starts the JVM, and has chosen the master and the Python.
        submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        properties = {"spark.app.name": "exprser", "spark.log.level": "ERROR"}
        master = str(self._defines.get("spark.master", "local"))
        local = not submitted and master.startswith("local")
        if local:
            properties |= {
                "spark.master": f"local[{workers or '*'}]",
                "spark.driver.host": "127.0.0.1",
                "spark.driver.bindAddress": "127.0.0.1",
                "spark.ui.enabled": "false",
                "spark.ui.showConsoleProgress": "false",
            }
        properties |= {name: str(value) for name, value in self._defines.items()}
        with _spark_errors():
            context = SparkContext(conf=SparkConf().setAll(list(properties.items())))
        if local and "PYSPARK_PYTHON" not in os.environ:
            context.pythonExec = sys.executable
        with context:
            yield context


class _OnSpark(ClusterExecution):
    def __init__(self, engine: Engine, request: Request) -> None:
        self._engine, self.reducers = engine, request.settings.reducers
        self.kept: list[Any] | None = None
        self.context: Any = None
        planned, self._rdds = plan(request.steps), {}
        for position, stage in enumerate(planned.stages):
            if isinstance(stage.source, Source):
                name, fmt = stage.source
                if is_sparks(source := request.sources[name]):
                    self._rdds[position] = _input(source, name, fmt)
        self._connect = engine.connect_session(request)
        super().__init__(request, planned, [n for n, x in request.sources.items() if is_sparks(x)])

    def tasks(self, executor: Executor) -> dict[int, Any]:
        return super().tasks(executor) | self._rdds

    def _executor(self, encoding: Encoding, cleanup: ExitStack) -> Executor:
        spec = self.task_spec(encoding)
        if self._rdds:  # Any may be a DataFrame.
            spec = spec._replace(needs_arrow=True)
        builtin = all(isinstance(source, Files) for source in self._request.sources.values())
        job = spec, self.plan, builtin, self._parts
        if self._connect:
            cleanup.enter_context(_spark_errors())
            return cleanup.enter_context(closing(ConnectExecutor(self._connect, *job)))
        self.context = cleanup.enter_context(self._engine.context(self.settings.workers))
        cleanup.enter_context(_spark_errors())
        executor = SparkExecutor(self.context, *job)
        executor.kept = self.kept
        executor.may_run_here = self._request.trusted and not self.plan.calls_hosts
        return cleanup.enter_context(closing(executor))


def _input(source: Any, name: str, fmt: InputFormat) -> Frame | Partitions:
    if fmt.kind in ("csv", "json", "parquet"):
        raise ExprserError(
            "not-exact",
            f"Job.{fmt.kind}() reads files, and cannot read an RDD or a DataFrame",
            f"give it the file's path, or use Job.records() on spark.read.{fmt.kind}(...)",
        )
    if not hasattr(type(source), "mapInArrow"):
        return Partitions(source, name)
    if fmt.kind != "records":
        message = f"Job.{fmt.kind}() cannot read a DataFrame"
        raise ExprserError("wrong-input-type", message, "read its rows with Job.records()")
    frame = narrowed(source, fmt.fields)
    # PySpark asks for pandas before it gives Arrow batches.
    in_arrow = is_connect(frame) or (suits_arrow(frame.schema) and find_spec("pandas"))
    return Frame(frame, name) if in_arrow else Partitions(frame.rdd, name)


@contextmanager
def _spark_errors() -> Iterator[None]:
    """Spark's own failures, without their two stack traces. The cause keeps those."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException) as error:
        raise _explained(str(error)) from error


def _explained(text: str) -> ExprserError:
    if found := re.search(r"error\[([a-z-]+)\]: (.*)(?:(?:\n  .*)*?\n  hint: (.*))?", text):
        return ExprserError(found[1], found[2], found[3] or "")  # Every attempt met this error.
    if found := re.search(r"(No module named|Can't get attribute .* on <module) 'exprser.*", text):
        return node_setup(f"an executor lacks the driver's version of exprser: {found[0][:200]}")
    lines = [line for line in text.splitlines() if line.strip() and line[0] not in " \t"]
    causes = [line for line in lines if "Error: " in line]
    cause = (causes or [" ".join(lines[:2])])[0][:600]
    hint = "read the cause in Spark's logs; executors need the driver's version of Python"
    if "spark.rpc.message.maxSize" in text:
        hint = "put the input in files that executors can read, or raise spark.rpc.message.maxSize"
    elif "JAVA_GATEWAY" in cause or "Java gateway" in cause:
        hint = "Spark needs Java: put `java` on PATH, or set JAVA_HOME"
    return ExprserError("spark-failed", f"Spark failed: {cause}", hint)
