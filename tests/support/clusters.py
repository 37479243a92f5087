"""Real Hadoop Streaming on its local runner, real Spark, and the pipe with the real `sort`."""

import functools
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from command_line import exprser
from exprser_runtime.engines import hadoop

_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"
# These JVMs live for seconds, so optimizing costs more than it saves.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"


@functools.cache
def classpath(pom="pom.xml"):
    """The jars that a pom names, Hadoop's by default. Maven resolves them when it has changed."""
    pom = Path(__file__).with_name(pom)
    file = pom.with_name("target") / f"{pom.name}.classpath"
    fresh = file.exists() and file.stat().st_mtime >= pom.stat().st_mtime
    if not fresh or not all(map(os.path.exists, file.read_text().split(os.pathsep))):
        file.unlink(missing_ok=True)
        goal = [f"{_PLUGIN}:build-classpath", f"-Dmdep.outputFile={file}"]
        subprocess.run(["mvn", "-q", "-B", "-f", pom, *goal], check=True, timeout=600)
    os.environ.setdefault("JAVA_TOOL_OPTIONS", QUICK_JVM)
    return file.read_text()


def hadoop_engine(reducers, split_size, **more):
    properties = {
        "mapreduce.job.reduces": reducers,
        "mapreduce.input.fileinputformat.split.maxsize": split_size,
        "mapreduce.task.io.sort.mb": 8,
        "mapreduce.client.progressmonitor.pollinterval": 50,
        "mapreduce.local.map.tasks.maximum": 2,
        "mapreduce.local.reduce.tasks.maximum": 2,
    }
    return hadoop.Engine(properties | more, classpath())


@contextmanager
def spark_session(master, folder, more=None):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    os.environ.setdefault("JAVA_TOOL_OPTIONS", QUICK_JVM)
    import pyspark
    from pyspark.sql import SparkSession

    # Separate executors are started by Spark's own scripts.
    os.environ.setdefault("SPARK_HOME", os.path.dirname(pyspark.__file__))
    os.environ.setdefault("SPARK_SCALA_VERSION", "2.13" if pyspark.__version__ >= "4" else "2.12")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder),
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": QUICK_JVM,
        # The JVM would keep these from the first session of the process.
        "spark.archives": "",
        "spark.plugins": "",
        **(more or {}),
    }
    with SparkSession.builder.master(master).config(map=settings).getOrCreate() as session:
        yield session


@contextmanager
def connect_session(folder):
    """A client of a Connect server, which runs in the JVM of a local session."""
    from pyspark.sql.connect.session import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    # A client marks the environment, and later sessions of this process would be clients too.
    with spark_session("local[2]", folder, settings), mock.patch.dict(os.environ):
        client = SparkSession(f"sc://127.0.0.1:{port}")
        try:
            yield client
        finally:
            client.stop()


def sort(*texts):
    environment = {**os.environ, "LC_ALL": "C"}
    data = "".join(texts)
    return subprocess.check_output(["sort"], input=data, encoding="utf-8", env=environment)


def piped(job, text, *options):
    """What `map | sort | reduce` prints."""
    mapped = exprser("map", job, stdin=text).stdout
    return exprser("reduce", job, *options, stdin=sort(mapped)).stdout


def saved(job, folder, name="job.xpr"):
    (folder / name).write_bytes(job.serialize())
    return folder / name
