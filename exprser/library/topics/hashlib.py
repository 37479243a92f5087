"""hashlib's fixed-length digests. Key derivation is absent: it is slow on purpose."""

from __future__ import annotations

import hashlib
from typing import Any

from ...errors import ExprserError
from ..costs import Arguments
from ..declare import Topic
from ..entry import Cost, Trait
from ..opaque import OpaqueHash
from ..shapes import ANY, BYTES, STR

TOPIC = Topic({"hashlib.HASH": type(hashlib.sha256()), "hashlib.OpaqueHash": OpaqueHash})
function, method = TOPIC.function, TOPIC.method

_HASH = Cost(10, 1 / 8, growth=0)
_DIGEST = Cost(10, growth=128)
_STARTS = {
    "md5": "900150",
    "sha1": "a9993e",
    "sha224": "23097d",
    "sha256": "ba7816",
    "sha384": "cb0075",
    "sha512": "ddaf35",
    "sha3_224": "e64282",
    "sha3_256": "3a985d",
    "sha3_384": "ec0149",
    "sha3_512": "b75185",
    "blake2b": "ba80a5",
    "blake2s": "508c5e",
}
"""How each algorithm's digest of "abc" begins."""


def _new(name: Any, *args: Any, **keywords: Any) -> Any:
    made = hashlib.new(name, *args, **keywords)
    if made.name not in _STARTS:
        message = f"the hash {made.name!r} is not in the library"
        raise ExprserError("unknown-hash", message, f"use one of {', '.join(_STARTS)}")
    return made


def _foresee_new(arguments: Arguments) -> None:
    if arguments["name"].value in hashlib.algorithms_available:
        _new(arguments["name"].value)


for _name, _start in _STARTS.items():
    _options = "digest_size=, key=, salt=, person=, " if _name.startswith("blake") else ""
    _signature = f"hashlib.{_name}(data=, /, *, {_options}usedforsecurity:peek=)"
    function(
        _signature,
        ANY,
        _HASH,
        f'hashlib.{_name}(b"abc").hexdigest()[:6]',
        _start,
        traits=Trait.HASHES,
    )
function(
    "hashlib.new(name, data=, *, usedforsecurity:peek=)",
    ANY,
    _HASH,
    'hashlib.new("md5", b"abc").hexdigest()[:6]',
    "900150",
    run=_new,
    traits=Trait.HASHES,
    foresee=_foresee_new,
)
for _class, _name in (
    ("HASH", "md5"),
    ("blake2b", "blake2b"),
    ("blake2s", "blake2s"),
    ("OpaqueHash", "md5"),
):
    _made, _start = f'hashlib.{_name}(b"abc")', _STARTS[_name]
    if _class == "OpaqueHash":  # A hash object that is kept, and not used at once, becomes one.
        _made = f"[{_made}][0]"
    method(f"hashlib.{_class}.hexdigest()", STR, _DIGEST, f"{_made}.hexdigest()[:6]", _start)
    method(f"hashlib.{_class}.digest()", BYTES, _DIGEST, f"{_made}.digest().hex()[:6]", _start)
