"""Kafka topics, read and written through confluent-kafka. A message's value is one record, as text.

Only committed messages are read. Positions are kept in the checkpoint, and not in a consumer group.
"""

from __future__ import annotations

import io
import logging
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import groupby
from time import monotonic
from typing import Any, NamedTuple

from exprser.errors import ExprserError, missing_extra

from ..formats import InputFormat
from ..formats.csv.layout import Layout
from ..formats.segments import read_layout
from .files import Files
from .portions import LiveSource, Portion, cannot_follow
from .storage import file_errors

_URL = re.compile(r"kafka://([^/@?\s]+)/([\w.-]+)", re.ASCII)
_SETTING = re.compile(r"([a-z]+(?:\.[a-z0-9_]+)+|acks|debug|partitioner|retries)\s*=\s*(.*)")
"""The client quotes a name that it does not know, so a stray piece of a secret must not pass."""
_LINE_END = re.compile(rb"\r\n?|\n")
_TIMEOUT = 15
"""Seconds to wait for a broker's answer."""
_MESSAGES = 50_000
_MOST_HELD = 32 << 20
"""Bytes of messages that may wait for a partition that is behind."""
_METADATA_SECONDS = 10
"""How often a topic that is followed is checked for new partitions."""
_CHECK = "check the address and the topic, and give TLS or SASL settings with --kafka-config FILE"
_TOO_LARGE = "raise message.max.bytes in --kafka-config FILE, and the topic's max.message.bytes"


class Topic(NamedTuple):
    servers: str
    name: str
    config: str | os.PathLike[str] | None
    """A file of the client's own settings."""

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.name}"


class _Run(NamedTuple):
    """Consecutive messages of a partition."""

    first: int
    stop: int
    """The offset after the last."""
    data: bytes | list[str]


def topic_at(place: Any, config: str | os.PathLike[str] | None) -> Topic | None:
    """The topic that a source or a sink names, if it names one."""
    paths = place.patterns if isinstance(place, Files) else [place]
    if not any(isinstance(path, str) and path.startswith("kafka://") for path in paths):
        return None
    if paths[1:] or not (found := _URL.fullmatch(paths[0])):
        raise ExprserError(
            "bad-setting",
            "a Kafka address must be kafka://HOST:PORT/TOPIC, and be the whole of its input",
            "put credentials in a file, for --kafka-config; read other topics as other inputs",
        )
    return Topic(found[1], found[2], config)


class _Client:
    """What a reader and a writer share: settings, and errors that name the topic."""

    def __init__(self, topic: Topic) -> None:
        try:
            import confluent_kafka
        except ImportError:
            raise missing_extra("kafka", "Kafka needs confluent-kafka") from None
        self._kafka: Any = confluent_kafka
        self._topic = topic
        self._trouble = ""
        """What the client last complained of, such as a failed login."""

    def _settings(self, defaults: Mapping[str, Any], required: Mapping[str, Any]) -> dict[str, Any]:
        silent = logging.Logger("kafka", logging.CRITICAL + 1)
        own = {"bootstrap.servers": self._topic.servers, "logger": silent, "error_cb": self._note}
        return {**defaults, **_properties(self._topic.config), **own, **required}

    def _note(self, error: Any) -> None:
        if error.code() != self._kafka.KafkaError._ALL_BROKERS_DOWN:
            self._trouble = error.str()

    def _consumer(self, group: str) -> Any:
        required = {
            "group.id": group,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "auto.offset.reset": "error",
        }
        quick = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 50}
        return self._kafka.Consumer(self._settings(quick, required))

    def _partitions(self, client: Any) -> list[int]:
        """Asks a second at a time, so that Ctrl-C is heard and a refused login is told at once."""
        deadline, codes = monotonic() + _TIMEOUT, self._kafka.KafkaError
        while True:
            try:
                found = client.list_topics(self._topic.name, 1).topics[self._topic.name]
                if found.error:
                    raise self._kafka.KafkaException(found.error)
                return sorted(found.partitions)
            except self._kafka.KafkaException as error:
                code = error.args[0].code()
                client.poll(0)
                # A producer's question creates the topic, where the broker allows that.
                is_missing = code == codes.UNKNOWN_TOPIC_OR_PART and hasattr(client, "consume")
                if (
                    is_missing
                    or "authentication" in self._trouble.lower()
                    or monotonic() > deadline
                ):
                    raise

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self._kafka.KafkaException as error:
            reason = "; ".join(filter(None, [error.args[0].str(), self._trouble]))
            for secret in _secrets(_properties(self._topic.config)):
                reason = reason.replace(secret, "***")
            is_large = error.args[0].code() == self._kafka.KafkaError.MSG_SIZE_TOO_LARGE
            hint = _TOO_LARGE if is_large else _CHECK
            raise ExprserError("kafka-error", f"{self._topic}: {reason}", hint) from None


class Reader(_Client, LiveSource):
    """Unless it is to `follow`, it ends where the topic did when it started."""

    unit = "messages"

    def __init__(self, fmt: InputFormat, topic: Topic, follow: bool, position: Any) -> None:
        super().__init__(topic)
        if fmt.kind == "csv" and fmt.header:
            raise cannot_follow("CSV with a header, from Kafka,", "use Job.csv(header=False)")
        self._fmt, self._follow = fmt, follow
        self._offsets: dict[int, int] = position["offsets"] if position else {}
        """For each partition, the offset after the last message that was given."""
        self._layout = Layout(**position["layout"]) if position and position["layout"] else None
        """For CSV, what the first messages settled."""
        self._ends: dict[int, int] = {}
        self._quiet: dict[int, float | None] = {}
        """For each partition that has been fetched to its end, since when."""
        self._fetched: dict[int, deque[_Run]] = {}
        self._held = 0
        """How many bytes have been fetched but not read."""
        self._suspended: set[int] = set()
        self._waiting_since: float | None = None
        with self._errors():
            group = _properties(topic.config).get("group.id", "exprser")
            self._client = self._consumer(group)
            try:
                self._discover(self._partitions(self._client))
            except BaseException:
                self.close()
                raise

    def read(self, progress: Mapping[int, float]) -> Portion | None:
        """Reads only the partition that is furthest behind, so that few windows are open."""
        times = self.busy(progress)
        least = min(times.values(), default=0)
        behind = [number for number, time in times.items() if time == least]
        with self._errors():
            if not any(self._fetched[number] for number in behind):
                self._fetch()
            number = next((n for n in behind or self._fetched if self._fetched[n]), None)
            if number is None:
                return None
            first, self._offsets[number], data = self._fetched[number].popleft()
            self._held -= len(data)
            if number in self._suspended and not self._fetched[number]:
                self._assign(number)
        self._quiet[number] = self._quiet.pop(number)  # Partitions that tie take turns.
        name = f"{self._topic}[{number}]"
        if self._fmt.kind == "csv" and not self._layout and isinstance(data, bytes):
            self._layout = read_layout(self._fmt, io.BytesIO(data).read, name)[0]
        return Portion(number, data, name, first, self._layout)

    def partitions(self) -> dict[int, float | None]:
        known = {n: None if self._fetched[n] else since for n, since in self._quiet.items()}
        return {n: since for n, since in known.items() if self._follow or since is None}

    def position(self) -> Any:
        return {"offsets": self._offsets, "layout": self._layout and self._layout._asdict()}

    def lag(self) -> int:
        total = 0
        for number, since in self.partitions().items():
            _, end = self._client.get_watermark_offsets(self._at(number), cached=True)
            total += max(end - self._offsets[number], 0) * (since is None)
        return total

    def close(self) -> None:
        self._client.close()

    def _at(self, number: int) -> Any:
        return self._kafka.TopicPartition(self._topic.name, number, self._offsets.get(number, 0))

    def _discover(self, numbers: Iterable[int]) -> None:
        """Starts on the partitions that are new."""
        self._checked_at = monotonic()
        for number in sorted(set(numbers) - self._quiet.keys()):
            start, end = self._client.get_watermark_offsets(self._at(number), _TIMEOUT)
            self._offsets.setdefault(number, start)
            self._ends[number], self._fetched[number] = 1 << 63 if self._follow else end, deque()
            self._assign(number)

    def _assign(self, number: int) -> None:
        self._suspended.discard(number)
        self._quiet[number] = None
        self._client.incremental_assign([self._at(number)])

    def _fetch(self) -> None:
        codes, name = self._kafka.KafkaError, self._topic.name
        if self._follow and monotonic() - self._checked_at > _METADATA_SECONDS:
            self._checked_at = monotonic()
            # If the broker is away, the client goes on trying to reach it.
            with suppress(self._kafka.KafkaException):
                self._discover(self._client.list_topics(name, 1).topics[name].partitions)
        if self._held > _MOST_HELD:  # Partitions that are ahead wait until their runs are read.
            ahead = {n for n, runs in self._fetched.items() if runs} - self._suspended
            self._suspended |= ahead
            if ahead:
                self._client.incremental_unassign([*map(self._at, ahead)])
        runs: list[tuple[int, int, list[bytes]]] = []
        last: dict[int, tuple[int, list[bytes]]] = {}
        for message in (messages := self._client.consume(_MESSAGES, 0)):
            number, offset, error = message.partition(), message.offset(), message.error()
            if error and error.code() == codes._AUTO_OFFSET_RESET:
                raise self._lost(number)
            if error and error.code() != codes._PARTITION_EOF:
                raise self._kafka.KafkaException(error)
            if error or offset >= self._ends[number]:
                self._quiet[number] = self._quiet[number] or monotonic()
                continue
            expected, values = last.get(number, (-1, []))
            if offset != expected:
                runs.append((number, offset, values := []))
            values.append(message.value() or b"")
            last[number], self._quiet[number] = (offset + 1, values), None
        for number, first, values in runs:
            for run in _runs(self._fmt, first, values):
                self._fetched[number].append(run)
                self._held += len(run.data)
        self._waiting_since = since = None if messages else self._waiting_since or monotonic()
        if since and not self._follow and monotonic() - since > 4 * _TIMEOUT:
            raise self._kafka.KafkaException(codes(codes._TIMED_OUT))

    def _lost(self, partition: int) -> ExprserError:
        return ExprserError(
            "input-changed",
            f"{self._topic} no longer has offset {self._offsets[partition]} in partition "
            f"{partition}: its messages expired before they were read, or the topic was replaced",
            "to go on from what the topic has now, give a new checkpoint folder and a new output",
        )


class Writer(_Client):
    """With a `name`, it writes in transactions, and shuts out any earlier writer of that name."""

    def __init__(self, topic: Topic, name: str | None = None) -> None:
        super().__init__(topic)
        self._failure: Any = None
        required = {"enable.idempotence": True, "on_delivery": self._delivered}
        required |= {"delivery.report.only.error": True}
        with self._errors():
            settings = self._settings({}, required | ({"transactional.id": name} if name else {}))
            self._client = self._kafka.Producer(settings)
            self._partitions(self._client)
            self._group: Any = name and self._consumer(name)
            if name:
                self._client.init_transactions(4 * _TIMEOUT)

    def send(self, lines: bytes) -> None:
        with self._errors():
            for line in lines.split(b"\n")[:-1]:
                while not self._queued(line):
                    self._client.poll(0.1)
            self._client.poll(0)
            self._check()

    def flush(self) -> None:
        with self._errors():
            while self._client.flush(1):  # It gives up on a message after `message.timeout.ms`.
                pass
            self._check()

    def transact(self, number: int, lines: bytes) -> None:
        """Sends the lines and, as the offset of a consumer group of its own, their `number`."""
        with self._errors():
            self._client.begin_transaction()
            self.send(lines)
            marker = [self._kafka.TopicPartition(self._topic.name, 0, number)]
            group = self._group.consumer_group_metadata()
            self._client.send_offsets_to_transaction(marker, group, 4 * _TIMEOUT)
            self._client.commit_transaction(4 * _TIMEOUT)

    def last_transaction(self) -> int:
        """The number of the last that was committed; negative if none was."""
        with self._errors():
            marker = self._kafka.TopicPartition(self._topic.name, 0)
            [found] = self._group.committed([marker], 4 * _TIMEOUT)
            if found.error:
                raise self._kafka.KafkaException(found.error)
            return int(found.offset)

    def close(self) -> None:
        if self._group:
            self._group.close()

    def _queued(self, line: bytes) -> bool:
        try:
            self._client.produce(self._topic.name, line)
        except BufferError:
            return False
        return True

    def _delivered(self, error: Any, message: Any) -> None:
        self._failure = self._failure or error

    def _check(self) -> None:
        if self._failure:
            raise self._kafka.KafkaException(self._failure)


def _runs(fmt: InputFormat, first: int, values: list[bytes]) -> Iterator[_Run]:
    """Consecutive messages as lines. One that is not a whole line is a run by itself."""
    data = b"\n".join([*values, b""])
    has_quotes = fmt.kind == "csv" and b'"' in data
    if not has_quotes and b"\r" not in data and data.count(b"\n") == len(values):
        yield _Run(first, first + len(values), data)
        return
    values = [value.removesuffix(b"\n").removesuffix(b"\r") for value in values]
    if fmt.kind == "jsonl":  # In JSON, a line end is white space.
        values = [_LINE_END.sub(b" ", value) for value in values]

    def is_line(value: bytes) -> bool:
        return not (_LINE_END.search(value) or (has_quotes and value.count(b'"') % 2))

    for are_lines, group in groupby(values, is_line):
        for some in [list(group)] if are_lines else ([value] for value in group):
            data, stop = b"\n".join([*some, b""]), first + len(some)
            yield _Run(first, stop, data if are_lines or fmt.kind == "csv" else _item(fmt, data))
            first = stop


def _item(fmt: InputFormat, text: bytes) -> bytes | list[str]:
    """Several lines as one record. If they cannot be decoded, one line for the reader to refuse."""
    try:
        return [text.decode(fmt.encoding, fmt.errors)]
    except UnicodeDecodeError:
        return _LINE_END.sub(b" ", text) + b"\n"


def _secrets(settings: Mapping[str, str]) -> Iterator[str]:
    """What the client must not be quoted on. It repeats a value, or its rest, that it refuses."""
    for name, value in settings.items():
        if value and re.search(r"password|passphrase|secret|pem$|config$", name):
            yield value
        yield from (word for word in value.split() if "=" in word)


def _properties(path: str | os.PathLike[str] | None) -> dict[str, str]:
    """The `name=value` lines of a file. No error quotes a line, which may hold a password."""
    if path is None:
        return {}
    with file_errors(os.fspath(path)), open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip() for line in file]
    found = {}
    for number, line in enumerate(lines, 1):
        if line and line[0] not in "#!":
            if not (setting := _SETTING.fullmatch(line)):
                message = f"line {number} of {os.fspath(path)} is not a setting's NAME=VALUE"
                raise ExprserError("bad-setting", message, "write security.protocol=SSL, for one")
            found[setting[1]] = setting[2]
    return found
