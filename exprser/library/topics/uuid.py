"""uuid: the kinds that are made from a name, and parsing. The others read the clock or chance."""

from __future__ import annotations

import uuid
from typing import Any

from ..declare import Topic
from ..entry import BULK, Cost
from ..shapes import ANY

TOPIC = Topic()
TOPIC.expose("uuid", "NAMESPACE_DNS NAMESPACE_OID NAMESPACE_URL NAMESPACE_X500")


def _from_name(function: Any) -> Any:
    def run(namespace: Any, name: Any) -> Any:
        if type(namespace) is not uuid.UUID:  # Its attribute `bytes` is read.
            raise AttributeError(f"{type(namespace).__name__!r} object has no attribute 'bytes'")
        return function(namespace, name)

    return run


def _parse(hex: Any) -> uuid.UUID:
    if not isinstance(hex, str | bytes | None):  # Its method `replace` is called.
        raise AttributeError(f"{type(hex).__name__!r} object has no attribute 'replace'")
    return uuid.UUID(hex)  # type: ignore[arg-type]


for _name, _result in (("uuid3", "6fa459ea"), ("uuid5", "886313e1")):
    TOPIC.function(
        f"uuid.{_name}(namespace:peek, name)",
        ANY,
        Cost(60, BULK, growth=0),
        f'uuid.{_name}(uuid.NAMESPACE_DNS, "python.org").hex[:8]',
        _result,
        run=_from_name(getattr(uuid, _name)),
    )
TOPIC.function(
    "uuid.UUID(hex)", ANY, Cost(30, BULK, growth=0), 'uuid.UUID("0" * 31 + "7").int', 7, run=_parse
)
