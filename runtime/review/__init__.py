"""Reading, comparing and checking job code without running it.

Each result prints as the command of the same name does, and has `as_dict()` for JSON.
"""

from exprser.wire.signing import keygen, sign, signers, verify

from .differences import Difference, diff
from .findings import RULES, Finding, Report
from .flows import FieldFlow
from .inspection import Inspection, inspect
from .sarif import to_sarif
from .scan import review, review_payload

__all__ = [
    "RULES",
    "Difference",
    "FieldFlow",
    "Finding",
    "Inspection",
    "Report",
    "diff",
    "inspect",
    "keygen",
    "review",
    "review_payload",
    "sign",
    "signers",
    "to_sarif",
    "verify",
]
