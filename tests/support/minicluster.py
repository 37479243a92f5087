"""Real HDFS and YARN on loopback: the daemons in one JVM, and each container in its own."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from getpass import getuser
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import fsspec
import psutil

from clusters import QUICK_JVM, classpath
from exprser_runtime.engines import hadoop

_HERE = Path(__file__).parent


class MiniCluster(NamedTuple):
    classpath: str
    """A client's jars, and the folder of its settings."""
    hdfs: Any
    """HDFS through its web interface, which exprser does not use."""
    daemons: subprocess.Popen

    def outcome(self, job):
        """How YARN says that a job ended: SUCCEEDED, FAILED, KILLED or, so far, UNDEFINED."""
        print(job, file=self.daemons.stdin, flush=True)
        return self.daemons.stdout.readline().strip()

    @property
    def web(self):
        """The URL of HDFS's root, for fsspec."""
        return f"webhdfs://{getuser()}@127.0.0.1:{urlsplit(self.hdfs.url).port}"

    def put(self, path, data):
        self.hdfs.pipe_file(path, data)

    def engine(self, reducers=1, more=None):
        return hadoop.Engine({"mapreduce.job.reduces": reducers, **(more or {})}, self.classpath)


@contextmanager
def minicluster(folder):
    (folder / "conf").mkdir()
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    preload = folder / "loopback.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", preload, _HERE / "loopback.c"], check=True)
    jvm = f"{QUICK_JVM} -Djava.net.preferIPv4Stack=true -Djdk.net.hosts.file={folder}/hosts"
    jvm += " --add-opens=java.base/java.lang=ALL-UNNAMED"
    jars = classpath("yarn-pom.xml")
    settings = {
        "hdfs.minidfs.basedir": folder / "hdfs",
        "hadoop.tmp.dir": folder / "tmp",
        "dfs.replication": 1,
        "mapreduce.framework.name": "yarn",
        "mapreduce.jobhistory.address": "",
        "mapreduce.application.classpath": jars.replace(os.pathsep, ","),
        "mapreduce.shuffle.port": 0,
        "mapreduce.task.io.sort.mb": 8,
        "mapreduce.job.reduce.slowstart.completedmaps": 0,
        "mapreduce.task.progress-report.interval": 500,
        "yarn.app.mapreduce.am.staging-dir": "/staging",
        "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
        "yarn.app.mapreduce.am.command-opts": f"-Xmx256m {jvm}",
        "yarn.app.mapreduce.am.env": f"LD_PRELOAD={preload}",
        "yarn.app.mapreduce.am.resource.mb": 1024,
        "mapred.child.java.opts": f"-Xmx128m {jvm}",
        "mapreduce.map.env": f"JAVA_TOOL_OPTIONS={QUICK_JVM} -Xmx128m",
        "mapreduce.reduce.env": f"JAVA_TOOL_OPTIONS={QUICK_JVM} -Xmx128m",
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
        "yarn.scheduler.capacity.root.queues": "default",
        "yarn.scheduler.capacity.root.default.capacity": 100,
        "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
        "yarn.minicluster.yarn.nodemanager.resource.memory-mb": 6144,
        "yarn.nodemanager.disk-health-checker.enable": "false",
        "yarn.nodemanager.aux-services": "mapreduce_shuffle",
        "yarn.nodemanager.aux-services.mapreduce_shuffle.class": (
            "org.apache.hadoop.mapred.ShuffleHandler"
        ),
    }
    java = Path(os.path.realpath(shutil.which("java")))
    command = [java, "-Xmx512m", *jvm.split(), "-cp", jars, _HERE / "MiniCluster.java"]
    command += [folder / "conf" / "core-site.xml", *(f"{k}={v}" for k, v in settings.items())]
    environment = {**os.environ, "LD_PRELOAD": preload, "JAVA_HOME": java.parent.parent}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        open(folder / "daemons.log", "w") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stderr=log, **pipes) as daemons,
    ):
        process = psutil.Process(daemons.pid)
        try:
            port = daemons.stdout.readline().strip()
            assert port, (folder / "daemons.log").read_text()[-3000:]
            for name in "hdfs", "mapred", "yarn":  # Their defaults would override the core's file.
                (folder / "conf" / f"{name}-site.xml").symlink_to("core-site.xml")
            hdfs = fsspec.filesystem("webhdfs", host="127.0.0.1", port=port, user=getuser())
            yield MiniCluster(f"{folder}/conf{os.pathsep}{classpath()}", hdfs, daemons)
        finally:
            with suppress(psutil.NoSuchProcess):
                for started in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        started.kill()
