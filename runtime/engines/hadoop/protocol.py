"""What the driver and Hadoop's tasks tell each other, as plain values. Nothing is pickled.

Hadoop Streaming moves lines of text, so a group of tasks and a block are each one line, which ends
in `LABEL tab BASE64`. A report is a file with a line for each of a group's other items.
"""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from typing import Any, NamedTuple

from exprser import values

from ...execute.cluster.inputs import FileSplit
from ...execute.cluster.nodes import check_version
from ...execute.cluster.task import DONE, FAILED, GROUP, REJECTED, RESULT, Assignment, Group, Item
from ...execute.events import Chunk, Provisional, Records, Rejected
from ...execute.inputs import Items
from ...execute.portable import PortableSplit
from ...execute.schedule import Compaction
from ...execute.transfer import runs_from
from ...io.files import File
from ...sandbox import messages
from ...shuffle.runs import Share

PAYLOAD, SETUP = "job.xpr", "task.bin"
_KINDS: tuple[Any, ...] = (Share, Compaction, FileSplit, PortableSplit, Items)


class Setup(NamedTuple):
    """What every task of one Hadoop job is told."""

    job: Assignment
    shell: list[str]
    """The driver's `hadoop fs`, for tasks that run on its machine."""
    defines: dict[str, str]
    routes: dict[bytes, list[bytes]]
    """By the label of a block or a group, the keys of the reducers that need it."""
    ranges: dict[str, bytes]
    """By `range_name`, the line of the group that reads a range which Hadoop itself cuts."""

    def encode(self) -> bytes:
        """The version comes first, in a form that every version reads."""
        rest = values.encode([[*self.job[2:]], *self[1:]])
        return b"%b\n%b" % (self.job.version.encode(), rest)

    @classmethod
    def decode(cls, payload: bytes, data: bytes) -> Setup:
        version, _, rest = data.partition(b"\n")
        check_version(version.decode(errors="replace")[:40])
        job, *others = values.decode(rest, canonical=False)
        return cls(Assignment(version.decode(), payload, *job), *others)


def range_name(path: str, start: int) -> str:
    return f"{start} {path}"


def report_name(group: Group) -> str:
    """Hadoop reads no file whose name starts with an underscore as a later job's input."""
    return f"_report-{group.batch}-{group.position}"


def block_label(label: tuple[int, int]) -> bytes:
    return b"%x-%x" % label


def block_line(label: tuple[int, int], data: bytes) -> bytes:
    return b"%b\t%b" % (block_label(label), b2a_base64(data))


def group_label(group: Group) -> bytes:
    return b"group-%d" % group.position


def group_line(group: Group) -> bytes:
    tasks = [[_KINDS.index(type(task)), _lists(task)] for task in group.tasks]
    return b"%b\t%b" % (group_label(group), to_line([*group[:-1], tasks]))


def given_in(line: bytes) -> Item:
    """The group or the block on a line."""
    label, text = line.split(b"\t")[-2:]
    if not label.startswith(b"group-"):
        number, checksum = label.split(b"-")
        return (int(number, 16), int(checksum, 16)), a2b_base64(text)
    *head, tasks = from_line(text)
    return GROUP, Group._make([*head, [_task_from(_KINDS[kind], parts) for kind, parts in tasks]])


def report_line(label: str, data: Any) -> bytes:
    if label == FAILED:
        data = messages.error_data(data)
    elif label == REJECTED:
        data = [messages.error_data(data.error), *data[1:]]
    elif label == DONE:
        data = [_lists(data[0]), *data[1:]]
    return to_line([label, [*data]])


def item_in(line: bytes) -> Item:
    label, data = from_line(line)
    if label == FAILED:
        return label, messages.error_from(data)
    if label == REJECTED:
        kind: Any = Rejected if len(data) == len(Rejected._fields) else Provisional
        return label, kind(messages.error_from(data[0]), *data[1:])
    if label == RESULT:
        return label, Chunk(*data) if len(data) == len(Chunk._fields) else Records(*data)
    if label == DONE:
        return label, (runs_from(data[0]), *data[1:])
    return label, data


def to_line(data: Any) -> bytes:
    return b2a_base64(values.encode(data))


def from_line(text: bytes | str) -> Any:
    return values.decode(a2b_base64(text), canonical=False)


def _lists(value: Any) -> Any:
    """A task with its named tuples as lists. A user's items stay as they are."""
    if isinstance(value, Items):
        return [*value]
    if isinstance(value, list) or hasattr(value, "_fields"):
        return [*map(_lists, value)]
    return value


def _task_from(kind: Any, parts: list[Any]) -> Any:
    if kind in (Share, Compaction):
        return kind(runs_from(parts[0]), *parts[1:])
    if kind is FileSplit:
        return FileSplit([*map(File._make, parts[0])], *parts[1:])
    return kind(*parts)
