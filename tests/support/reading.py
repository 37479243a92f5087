"""Ways to drive the readers, for tests."""

import io

from exprser_runtime.formats import read_split, read_stream
from exprser_runtime.io.files import Files
from exprser_runtime.io.splits import Input


def batches_of(fmt, data, block=None):
    """The batches of `data`, which arrives `block` bytes at a time."""
    stream = io.BytesIO(data)
    return list(read_stream(fmt, lambda size: stream.read(min(size, block or size)), "in"))


def split_batches(fmt, source, **options):
    """The batches of every split of a path or a stream."""
    source = source if hasattr(source, "read") else Files(source)
    for split in Input(fmt, source, **options).splits():
        with split.open() as fds:
            yield from read_split(fmt, split.pieces, fds)
        split.close()


def records(batches):
    """The records, given that none is bad."""
    found = []
    for batch in batches:
        assert [str(bad.error()) for bad in batch.bad] == []
        found += batch.records
    return found


def outcomes(batches):
    """`(line, record)` or `(line, error code)` for everything that was read, in order."""
    found = []
    for batch in batches:
        placed = [(batch.locate(at).line, record) for at, record in enumerate(batch.records)]
        for bad in reversed(batch.bad):
            placed.insert(bad.index, (bad.error().span.line, bad.error().code))
        found += placed
    return found
