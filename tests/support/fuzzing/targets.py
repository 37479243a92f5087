"""For each parser: inputs to start from, how to mutate one, and what must hold for any input."""

import atexit
import io
import json
import os
import shutil
import struct
import sys
import tempfile
import traceback
import warnings
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from zlib import crc32

import exprser
from exprser import ExprserError, parameters, tree, values, wire
from exprser.load import load
from exprser_runtime import Job, Sandbox, review
from exprser_runtime.cli.commands import cli
from exprser_runtime.formats import InputFormat
from exprser_runtime.sandbox import frames
from reading import batches_of, outcomes, split_batches
from sample_trees import PARAMETERS, POLICY, SAMPLES, VALUES

from .mutation import changed_bytes, changed_msgpack, changed_python

POLICY = POLICY.replace(max_steps=100_000, max_output_bytes=1 << 20, secrets={"pepper": b"key"})
ARGUMENTS = ["a b", 3, [1, 2], {"a": 1}]


class Target(NamedTuple):
    seeds: Callable
    mutate: Callable
    """Takes an input, a `random.Random`, and the seeds."""
    check: Callable

    def run(self, data):
        with suppress(ExprserError):
            self.check(data)


@cache
def folder():
    path = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, path)
    return Path(path)


# Lambda text


@cache
def texts():
    files = sorted((Path(__file__).parents[2] / "conformance").glob("*.jsonl"))
    cases = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return [*dict.fromkeys(case["text"].encode() for case in cases)]


def check_text(data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        payload = exprser.serialize(data.decode(errors="replace"))
    try:
        function = load(payload, POLICY)
    except ExprserError as error:
        raise AssertionError("what serializes must load") from error
    call(payload, function)


def call(payload, function):
    """Shipped code may raise what Python would, but it must end, and not exhaust the process."""
    params = {name: placeholder(each) for name, each in parameters.declared(function).items()}
    compiled = exprser.deserialize(payload, policy=POLICY, params=params)
    for argument in ARGUMENTS:
        try:
            compiled(*values.decode(values.encode([argument] * function.arity)))
        except (SystemError, MemoryError):
            raise
        except Exception:
            continue


def placeholder(declaration):
    return parameters.with_placeholders(tree.Function("", 0, (), declaration)).body.value


# Payloads and values


def payloads():
    pairs = Job.csv().map("lambda r: (r['k'], int(r['v']))")
    joined = pairs.join(Job.jsonl(name="other").key_by("lambda r: r['k']")).take(3)
    jobs = [
        joined,
        Job.outputs(sums=pairs.reduce_by_key("lambda a, b: a + b"), all=pairs.distinct()),
    ]
    trees = [wire.encode(root) for root in [*SAMPLES.values(), PARAMETERS]]
    functions = [exprser.serialize(text.decode()) for text in texts()[::4]]
    signature = wire.Signature(bytes(32), bytes(64), 1, 2, "note")
    signed = wire.unseal(trees[1]).with_signatures(signature).seal()
    return [*trees, signed, *functions, *(job.serialize() for job in jobs)]


def mutate_payload(data, rng, seeds):
    start = changed_msgpack(data, rng, rng.choice(seeds))[:-4]
    return start + crc32(start).to_bytes(4)


def check_payload(data):
    root = load(data, POLICY)
    assert wire.digest(wire.encode(root)) == wire.digest(data)
    if isinstance(root, tree.Function):
        with suppress(ExprserError):
            call(data, root)
    else:
        Job.deserialize(data, policy=POLICY).explain()
    str(review.inspect(data, policy=POLICY))
    str(review.review_payload(data, policy=POLICY))


def mutate_value(data, rng, seeds):
    return changed_msgpack(data, rng, rng.choice(seeds))


def check_value(data):
    with suppress(ExprserError):
        values.decode(data, canonical=False)
    assert values.encode(values.decode(data)) == data


# Records files

FRAME = struct.Struct(">BIBIBI")
FIRST_FRAME = len(b"\xb1exprser-records-1")


def records_files():
    for records in ([], [1, "a"], VALUES[:30], VALUES[30:]):
        stream = io.BytesIO()
        Job.records().run(records, stream, format="records", workers=1)
        yield stream.getvalue()


def mutate_records(data, rng, seeds):
    """Changes the values of a file that has one frame, and mends the sizes and the checksum."""
    inside = slice(FIRST_FRAME + FRAME.size, -9)
    if rng.random() < 0.2:
        return changed_bytes(data, rng, seeds)
    body = changed_msgpack(data[inside], rng, rng.choice(seeds)[inside])
    first = body[0] if body else 0
    records = int.from_bytes(body[1:3]) if first == 0xDC else first & 0xF
    head = FRAME.pack(0xCE, records, 0xCE, crc32(body), 0xC6, len(body))
    return data[:FIRST_FRAME] + head + body + b"\xcf" + records.to_bytes(8)


def check_records(data):
    Job.records().run(io.BytesIO(data), io.BytesIO(), format="records", workers=1)


# CSV splitting

CSV_PIECES = [
    b'"',
    b'""',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b"\r\n",
    b" ",
    b"\0",
    b'"a\nb"',
    b"\n\n",
]


def csv_files():
    rows = b'1,"a\nb",x\n2,"say ""hi""",y\n3,5" nail,"z,\n"\n4,,\n' * 4
    plain = b"id,note,tag\n" + rows
    spaced = b"Title\n\n" + plain.replace(b",", b", ")
    return [plain, spaced, plain.replace(b",", b";"), plain.replace(b"\n", b"\r\n")]


def check_csv(data):
    """However a file is cut into blocks or splits, it gives the same records and errors."""

    def read(batches):
        try:
            return outcomes(batches())
        except ExprserError:
            return "refused"

    fmt, path = InputFormat("csv"), folder() / "in.csv"
    path.write_bytes(data)
    whole = read(lambda: split_batches(fmt, path))
    assert read(lambda: split_batches(fmt, path, split_size=8 + len(data) // 8)) == whole
    assert read(lambda: batches_of(fmt, data)) == whole


# The pipe's lines

PIPE_JOB = """from exprser_runtime import Job
words = Job.lines().flat_map(str.split)
job = Job.outputs(
    counts=words.count_by_value(),
    groups=words.key_by(len).group_by_key().map_values(list),
    joined=words.key_by(len).join(words.distinct().key_by(len)),
    top=words.top(2),
    each=words,
)
"""


def pipe_command(command, data):
    """What the command prints. It runs in this process, so that its coverage is seen."""
    job, source, target = folder() / "job.py", folder() / "in", folder() / "out"
    job.write_text(PIPE_JOB)
    source.write_bytes(data)
    path = [*sys.path]
    with open(source) as given, open(target, "w") as out, redirect_stdout(out):
        os.dup2(given.fileno(), sys.stdin.fileno())
        with redirect_stderr(io.StringIO()):
            cli.main([command, str(job)], standalone_mode=False)
    sys.path[:] = path
    return target.read_bytes()


def pipe_lines():
    lines = sorted(pipe_command("map", b"to be or\nnot to be\n").splitlines(keepends=True))
    assert lines
    return [b"".join(lines)]


def mutate_lines(data, rng, seeds):
    """Changes one field of one line, inside its base64 if it has any, and sorts the lines again."""
    lines = [line.split(b"\t") for line in data.splitlines()] or [[b""]]
    line, donor = rng.choice(lines), rng.choice(rng.choice(seeds).splitlines()).split(b"\t")
    at = rng.randrange(len(line))
    try:
        changed = b64encode(changed_msgpack(b64decode(line[-1]), rng, b64decode(donor[-1])))
    except ValueError:
        changed = None
    if changed and rng.random() < 0.6:
        line[-1] = changed
    else:
        line[at] = changed_bytes(line[at], rng, [donor[0], b"0", b"00", b"ff", b"7"])
    return b"".join(sorted(b"\t".join(line) + b"\n" for line in lines))


def check_lines(data):
    for command in ("combine", "reduce"):
        pipe_command(command, data)


# A child's replies


TIMEOUT = 5
CALLS = count()


@cache
def sandbox():
    return Sandbox(timeout=TIMEOUT)


def sandbox_call():
    # A new payload gets a new child, so that every call has the same replies.
    payload = exprser.serialize(f"lambda x: {{{next(CALLS)}: (x, 1 / x)}}")
    try:
        sandbox().map(payload, [1, 2, 0])
    except Exception as error:
        # The sandbox raises whichever exception the child names, from one place.
        if traceback.extract_tb(error.__traceback__)[-1].line != "raise error":
            raise


def job_run(sink):
    pairs = Job.lines().map("lambda s: (int(s) % 2, s)")
    job = pairs.join(pairs.count_by_key()).take(3)
    rejects = {"rejects": folder() / "rejects", "overwrite": True}
    settings = {"isolate": True, "workers": 1, "columnar": False, "timeout": TIMEOUT}
    str(job.run(io.BytesIO(b"1\nx\n2\n3\n"), sink, **rejects, **settings))


RUNS = [sandbox_call, lambda: job_run([]), lambda: job_run(io.BytesIO())]


def replies_of(run, forged):
    """Runs real children, and gives their replies. `forged` replaces some, by position."""
    bodies, unpack = [], frames.unpack_reply

    def intercept(body):
        match unpack(body):
            case [int(), list()] as started:  # A child says this before it has seen a payload.
                return started
        bodies.append(forged.get(len(bodies), bytes(body)))
        return unpack(bodies[-1])

    with mock.patch.object(frames, "unpack_reply", intercept):
        run()
    return bodies


def replies():
    """Each seed is the number of a run, the position of one of its replies, and that reply."""
    for number, run in enumerate(RUNS):
        for position, body in enumerate(replies_of(run, {})):
            yield bytes([number, position]) + body


def mutate_reply(data, rng, seeds):
    return data[:2] + changed_msgpack(data[2:], rng, rng.choice(seeds)[2:])


def check_reply(data):
    if len(data) > 2:
        replies_of(RUNS[data[0] % len(RUNS)], {data[1]: data[2:]})


TARGETS = {
    "payload": Target(payloads, mutate_payload, check_payload),
    "value": Target(lambda: [*map(values.encode, [*VALUES, VALUES])], mutate_value, check_value),
    "text": Target(
        texts, lambda data, rng, seeds: changed_python(data, rng, rng.choice(seeds)), check_text
    ),
    "records": Target(records_files, mutate_records, check_records),
    "csv": Target(csv_files, lambda data, rng, _: changed_bytes(data, rng, CSV_PIECES), check_csv),
    "pipe": Target(pipe_lines, mutate_lines, check_lines),
    "replies": Target(replies, mutate_reply, check_reply),
}
