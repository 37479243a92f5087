"""Real Spark Connect, on loopback. It runs in a process of its own, apart from classic sessions."""

import os
import socket
import subprocess
import sys

import pytest

from clusters import QUICK_JVM

pytestmark = pytest.mark.cluster

SCRIPT = """
import sys
from collections import Counter

from pyspark.sql import SparkSession
from exprser_runtime import Job, RecordError

server = SparkSession.builder.master("local[2]").config(map={
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": sys.argv[1],
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}).getOrCreate()
from pyspark.sql.connect.session import SparkSession as Client

spark = Client(f"sc://127.0.0.1:{sys.argv[1]}")
frame = spark.range(0, 1000, numPartitions=3).selectExpr("id", "id % 7 as k", "map('a', id) as m")
counts = Job.records().map(lambda r: r["k"]).count_by_value()
assert counts.collect(frame) == sorted(Counter(n % 7 for n in range(1000)).items())

joined = Job.records("rows").map(lambda r: (r.id, r.m["a"])).join(Job.records("pairs"))
assert joined.collect({"rows": frame, "pairs": [(5, "x")]}) == [(5, (5, "x"))]
assert Job.records().map(lambda r: r["id"]).to_arrow(frame)["value"].to_pylist() == [*range(1000)]
try:
    Job.records().map(lambda r: 1 / r["k"]).collect(frame)
except RecordError as error:
    print(error.span)
spark.stop()
"""


def test_a_data_frame_is_read_through_spark_connect(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    done = subprocess.run(
        [sys.executable, "script.py", str(port)],
        cwd=tmp_path,
        env={"JAVA_TOOL_OPTIONS": QUICK_JVM, **os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.stdout.strip().endswith("<input, partition 0>:1"), done.stderr[-3000:]
