"""zlib's checksums: a cheap, repeatable stand-in for `hash`."""

from __future__ import annotations

from ..costs import SCAN
from ..declare import Topic
from ..shapes import INT

TOPIC = Topic()

TOPIC.function("zlib.crc32(data, value=, /)", INT, SCAN, 'zlib.crc32(b"abc")', 891568578)
TOPIC.function("zlib.adler32(data, value=, /)", INT, SCAN, 'zlib.adler32(b"abc")', 38600999)
