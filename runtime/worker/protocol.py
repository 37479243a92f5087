"""What the daemon and its client agree on."""

from __future__ import annotations

from ipaddress import ip_address
from typing import Any

from exprser.errors import ExprserError, PayloadError

from ..failures import RecordError

JSON = "application/json"
JSON_LINES = "application/x-ndjson"
MSGPACK = "application/msgpack"
DATASET = "dataset:"
"""What starts the name of a dataset, where a client would otherwise give a path."""
REQUEST_ID = "exprser-request"
"""A response header. The last line of a stream repeats it, which no record can."""

_STATUSES = {
    400: "bad-request bad-multipart unknown-input missing-input unknown-format bad-format-option"
    " dataset-format missing-parameter unknown-parameter bad-parameter-value",
    401: "unauthorized",
    403: "unsigned-payload untrusted-signer bad-signature digest-not-allowed digest-revoked"
    " signature-expired too-few-signatures",
    404: "unknown-job unknown-dataset not-found",
    405: "method-not-allowed",
    408: "slow-client",
    413: "body-too-large payload-too-large",
    415: "unsupported-encoding",
    499: "client-gone",
    500: "child-died child-failed bad-reply worker-failed",
    503: "worker-busy worker-stopping audit-unavailable",
}
_STATUS = {code: status for status, codes in _STATUSES.items() for code in codes.split()}


def status_of(error: ExprserError) -> int:
    if isinstance(error, RecordError):  # Whatever its code, it is about the input.
        return 422
    return _STATUS.get(error.code, 400 if isinstance(error, PayloadError) else 422)


def described(error: ExprserError) -> dict[str, Any]:
    return {**error.as_dict(), "type": type(error).__name__}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
