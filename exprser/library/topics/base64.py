"""base64. Padding makes a short input grow most; only base 64 and base 16 run at copying speed."""

from __future__ import annotations

from ..declare import Topic
from ..entry import Cost
from ..shapes import BYTES

TOPIC = Topic()

for _encode, _decode, _rate, _growth, _encoded in (
    ("b64encode(s, altchars=)", "b64decode(s, altchars=, validate:peek=)", 1 / 8, 2, b"aGk="),
    ("standard_b64encode(s)", "standard_b64decode(s)", 1 / 8, 2, b"aGk="),
    ("urlsafe_b64encode(s)", "urlsafe_b64decode(s)", 1 / 8, 2, b"aGk="),
    ("encodebytes(s)", "decodebytes(s)", 1 / 4, 2, b"aGk=\n"),
    ("b32encode(s)", "b32decode(s, casefold:peek=, map01=)", 4, 2, b"NBUQ===="),
    ("b32hexencode(s)", "b32hexdecode(s, casefold:peek=)", 4, 2, b"D1KG===="),
    ("b16encode(s)", "b16decode(s, casefold:peek=)", 1 / 4, 2, b"6869"),
    ("b85encode(b, pad:peek=)", "b85decode(b)", 4, 2, b"XlV"),
    (
        "a85encode(b, *, foldspaces:peek=, wrapcol=, pad:peek=, adobe:peek=)",
        "a85decode(b, *, foldspaces:peek=, adobe:peek=)",
        4,
        4,
        b"BP@",
    ),
):
    _cost = Cost(10, _rate, _growth)
    _example = f'base64.{_encode.partition("(")[0]}(b"hi")'
    TOPIC.function(f"base64.{_encode}", BYTES, _cost, _example, _encoded)
    _example = f"base64.{_decode.partition('(')[0]}({_encoded!r})"
    TOPIC.function(
        f"base64.{_decode}", BYTES, _cost._replace(growth=_growth**2 / 4), _example, b"hi"
    )

_Z85 = Cost(10, 4, 2)

TOPIC.function("base64.z85encode(s)", BYTES, _Z85, 'base64.z85encode(b"hi")', b"xLv", since=(3, 13))
TOPIC.function("base64.z85decode(s)", BYTES, _Z85, 'base64.z85decode(b"xLv")', b"hi", since=(3, 13))
