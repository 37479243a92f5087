"""A benchmark on exprser, with the same lambdas on PySpark, and by hand in DuckDB.

Each side takes the benchmark, its inputs' paths and an empty place to write to. It gives a list of
results, or nothing if the benchmark writes them.
"""

import csv
import functools
import json
import os
import sys

from exprser_runtime import Job

CORES = len(os.sched_getaffinity(0))


def job_of(benchmark):
    readers = [getattr(Job, reader) for reader, _ in benchmark.inputs]
    return benchmark.steps(*[read(name=f"in{n}") for n, read in enumerate(readers)])


def on_exprser(benchmark, paths, output, **options):
    job, sources = job_of(benchmark), {f"in{n}": path for n, path in enumerate(paths)}
    options["on_error"] = "skip" if benchmark.skips else "fail"
    if not benchmark.writes:
        return job.collect(sources, **options)
    job.run(sources, output, **options)
    return None


@functools.cache
def spark():
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "4g",
        "spark.driver.maxResultSize": "0",
        "spark.executorEnv.PYTHONPATH": os.path.dirname(__file__),
    }
    session = SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    return session


class Rdd:
    """An RDD under exprser's operator names."""

    def __init__(self, rdd):
        self.rdd = rdd

    def __getattr__(self, name):
        head, *rest = name.replace("_join", "_outer_join").split("_")
        method = getattr(self.rdd, head + "".join(map(str.title, rest)))
        return lambda *args: Rdd(method(*[a.rdd if isinstance(a, Rdd) else a for a in args]))


def _valid_json(lines):
    for line in lines:
        try:
            yield json.loads(line)
        except ValueError:
            continue


def _read_rdd(reader, path):
    if reader == "parquet":
        return spark().read.parquet(str(path)).rdd
    lines = spark().sparkContext.textFile(str(path), CORES)
    if reader == "csv":
        with open(path, encoding="utf-8") as file:
            names = next(csv.reader(file))
        return lines.mapPartitions(
            lambda part: (dict(zip(names, row)) for row in csv.reader(part) if row != names)
        )
    return lines.mapPartitions(_valid_json) if reader == "jsonl" else lines


def on_pyspark(benchmark, paths, output):
    sources = [Rdd(_read_rdd(reader, path)) for (reader, _), path in zip(benchmark.inputs, paths)]
    results = benchmark.steps(*sources).rdd
    if not benchmark.writes:
        return results if isinstance(results, list) else results.collect()
    results.map(lambda row: "\t".join(map(str, row))).saveAsTextFile(str(output))
    return None


def on_duckdb(benchmark, paths, output):
    import duckdb

    query = benchmark.sql.format(*paths)
    if not benchmark.writes:
        return duckdb.sql(query).fetchall()
    output.mkdir()
    duckdb.sql(f"copy ({query}) to '{output}/part-0' (delimiter '\t', header false, quote '')")
    return None
