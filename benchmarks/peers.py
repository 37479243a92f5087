"""The same lambdas on PySpark and Dask, and the same jobs written by hand in Polars."""

import functools
import json
import os
import sys

from workloads import REQUEST

CORES = len(os.sched_getaffinity(0))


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
        head, *rest = name.split("_")
        method = getattr(self.rdd, head + "".join(map(str.title, rest)))
        return lambda *args: Rdd(method(*[a.rdd if isinstance(a, Rdd) else a for a in args]))


def on_pyspark(workload, path):
    rdd = spark().sparkContext.textFile(str(path), CORES)
    source = rdd.map(json.loads) if workload.reads == "jsonl" else rdd
    return workload.steps(Rdd(source)).rdd.collect()


class Bag:
    """A dask.bag with the operators that the four core jobs use."""

    def __init__(self, bag):
        self.bag = bag

    def map(self, function):
        return Bag(self.bag.map(function))

    def filter(self, function):
        return Bag(self.bag.filter(function))

    def flat_map(self, function):
        return Bag(self.bag.map(function).flatten())

    def reduce_by_key(self, function):
        return Bag(self.bag.foldby(0, lambda a, p: function(a, p[1]), 0, function, 0))


def on_dask(workload, path):
    import dask.bag

    bag = dask.bag.read_text(str(path), blocksize="16MiB", encoding="utf-8")
    source = bag.map(json.loads) if workload.reads == "jsonl" else bag
    return workload.steps(Bag(source)).bag.compute(scheduler="processes", num_workers=CORES)


def on_polars(workload, path):
    import polars as pl

    def whole_lines():
        return pl.scan_lines(path, name="line")

    if workload.input == "text":
        # Python also splits on the four ASCII separators.
        words = pl.col("line").str.to_lowercase().str.extract_all(r"[^\s\x1c-\x1f]+")
        frame = whole_lines().select(words).explode("line").drop_nulls().group_by("line").len()
    elif workload.input == "sales":
        names = ["id", "user", "country", "qty", "cents", "day"]
        rows = pl.scan_csv(path, has_header=False, new_columns=names).filter(pl.col("qty") > 2)
        frame = rows.group_by("user").agg((pl.col("qty") * pl.col("cents")).sum())
    elif workload.input == "log":
        groups = whole_lines().select(pl.col("line").str.extract_groups(REQUEST.pattern))
        frame = groups.unnest("line").group_by("4").agg(pl.col("6").cast(pl.Int64).sum())
    else:
        buys = pl.scan_ndjson(path).filter(pl.col("kind") == "buy")
        frame = buys.group_by("user").agg(pl.col("cents").sum())
    return frame.collect(engine="streaming").rows()
