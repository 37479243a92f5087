"""The arguments of the Hadoop Streaming jobs that run groups of tasks."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from itertools import count
from urllib.parse import quote

from ...io.storage import is_url
from .files import local_url
from .install import properties
from .protocol import PAYLOAD, SETUP

COMMAND, ARCHIVES, STAGING = "exprser.command", "exprser.archives", "exprser.staging"

_DEFAULTS = {
    "mapreduce.job.name": "exprser",
    # Hadoop's own intervals are most of a small job's time.
    "mapreduce.client.completion.pollinterval": "250",
    "mapreduce.client.progressmonitor.pollinterval": "250",
}
_REQUIRED = {
    "mapreduce.output.fileoutputformat.compress": "false",
    "mapreduce.input.lineinputformat.linespermap": "1",
    # Two attempts at once would store one part under one name.
    "mapreduce.map.speculative": "false",
    "mapreduce.reduce.speculative": "false",
}


class Commands:
    """`shipped` is the local folder of the payload and the set-up."""

    def __init__(self, program: Sequence[str], defines: Mapping[str, str], shipped: str) -> None:
        self._program, self._defines, self._shipped = program, defines, shipped

    def for_groups(self, groups: str, output: str) -> list[str]:
        """A mapper for each line of the file `groups`."""
        one_each = "-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"
        return [*self._job([groups], output, 0, {}), *one_each]

    def for_ranges(self, files: Mapping[str, int], size: int, output: str) -> list[str]:
        """A mapper for each range of `size` bytes. `files` has each file's own size."""
        # Hadoop cuts at the least size if it is asked for so many mappers that it would cut finer.
        cuts = {
            "mapreduce.input.fileinputformat.split.minsize": str(size),
            "mapreduce.job.maps": str(sum(files.values()) // size + 1),
        }
        return self._job(list(files), output, 0, cuts)

    def for_shuffle(self, inputs: Sequence[str], output: str, reducers: int) -> list[str]:
        return [*self._job(inputs, output, reducers, {}), "-reducer", self._task("reduce")]

    def _job(
        self, inputs: Sequence[str], output: str, reducers: int, own: Mapping[str, str]
    ) -> list[str]:
        arguments = [
            *self._program,
            *properties({**_DEFAULTS, **self._defines, **_REQUIRED, **own}),
        ]
        if archives := self._defines.get(ARCHIVES):
            arguments += ["-archives", ",".join(map(_archive, archives.split(",")))]
        files = (local_url(f"{self._shipped}/{name}") for name in (PAYLOAD, SETUP))
        arguments += ["-files", ",".join(files)]
        arguments += [part for path in inputs for part in ("-input", path)]
        arguments += ["-output", output, "-mapper", self._task("map")]
        return [*arguments, "-numReduceTasks", str(reducers)]

    def _task(self, action: str) -> str:
        program = self._defines.get(COMMAND, f'"{sys.executable}" -m exprser_runtime')
        return " ".join([program, action, PAYLOAD, "--task", SETUP])


def reducer_keys(reducers: int) -> list[bytes]:
    """For each reducer, a key that Hadoop's default partitioner sends there."""
    found: dict[int, bytes] = {}
    keys = (b"%d" % number for number in count())
    while len(found) < reducers:
        key, code = next(keys), 1
        for byte in key:  # The hash code of a `Text`.
            code = 31 * code + byte
        found.setdefault((code & 0x7FFFFFFF) % reducers, key)
    return [key for _, key in sorted(found.items())]


def _archive(name: str) -> str:
    """Hadoop runs in a folder of its own, so a relative path would lead nowhere."""
    return name if is_url(name) else f"file://{quote(os.path.abspath(name), '/#')}"
