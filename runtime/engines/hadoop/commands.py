"""The Hadoop Streaming jobs that run a plan, as arguments. Each reads what the one before wrote."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from ...execute.streaming.rounds import Rounds
from ...job.operators import report_format
from ...plan.stages import Plan

PAYLOAD, SETUP = "job.xpr", "task.bin"
COMMAND = "exprser.command"

_DEFAULTS = {
    "mapreduce.job.name": "exprser",
    "mapreduce.input.fileinputformat.input.dir.recursive": "true",
    # Hadoop's own intervals are most of a small job's time.
    "mapreduce.client.completion.pollinterval": "250",
    "mapreduce.client.progressmonitor.pollinterval": "250",
}
# Sorting on the key and the place, but sharing out by the key alone, keeps values in input order.
_REQUIRED = {
    "stream.num.map.output.key.fields": "2",
    "mapreduce.partition.keypartitioner.options": "-k1,1",
}
_PARTITIONER = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"


class StreamingJob(NamedTuple):
    title: str
    arguments: list[str]
    output: str


def streaming_jobs(
    plan: Plan,
    inputs: Mapping[str, Sequence[str]],
    defines: Mapping[str, str],
    reducers: int,
    shipped: str,
    work: str,
) -> list[StreamingJob]:
    """`shipped` is the local folder of the payload, and `work` is Hadoop's for what jobs write."""
    rounds, jobs = Rounds(plan), list[StreamingJob]()
    program = defines.get(COMMAND, f'"{sys.executable}" -m exprser_runtime')
    files = ",".join(f"file://{quote(shipped)}/{name}" for name in (PAYLOAD, SETUP))

    def task(action: str, *options: str) -> str:
        return " ".join([program, action, PAYLOAD, "--task", SETUP, *options])

    def add(title: str, reads: Sequence[str], mapper: str, round_: int = 0) -> None:
        output = f"{work}/output-{len(jobs) + 1}"
        count = round_ and (1 if _is_ordered(plan, rounds, round_) else reducers)
        # What a task writes is read back by this engine.
        uncompressed = {"mapreduce.output.fileoutputformat.compress": "false"}
        properties = {**_DEFAULTS, **defines, **_REQUIRED, **uncompressed}
        arguments = [part for item in properties.items() for part in ("-D", "=".join(item))]
        arguments += ["-files", files, *(part for path in reads for part in ("-input", path))]
        arguments += ["-output", output, "-mapper", mapper, "-numReduceTasks", str(count)]
        if round_:
            arguments += ["-reducer", task("reduce", "--stage", str(round_))]
            arguments += ["-partitioner", _PARTITIONER]
        jobs.append(StreamingJob(title, arguments, output))

    fused = len(inputs) == 1
    for name, paths in inputs.items():
        first_round = int(fused and bool(plan.shuffles))
        add(
            "stage 1" if fused else f"the map of {name}",
            paths,
            task("map", "--input", name),
            first_round,
        )
    reads = [job.output for job in jobs]
    for round_ in range(1 + fused, rounds.count + 1):
        add(f"stage {round_}", reads, "cat", round_)
        reads = [jobs[-1].output]
    return jobs


def _is_ordered(plan: Plan, rounds: Rounds, round_: int) -> bool:
    """Whether one reducer must have all of a round's keys."""
    stages = [plan.stages[rounds.readers[number]] for number in rounds.shuffles(round_)]
    outputs = [plan.outputs[x.side] for stage in stages for x in stage.lanes if x.shuffle is None]
    sorts = any(out.report and report_format(out.report).sort_keys for out in outputs)
    return sorts or rounds.needs_one_reducer(round_)
