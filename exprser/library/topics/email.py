"""The date parsing of email.utils."""

from __future__ import annotations

import email.utils
from datetime import datetime
from typing import Any

from ..declare import Topic
from ..entry import Cost
from ..formats import local_zone
from ..shapes import ANY, STR, Shape

TOPIC = Topic()


def _mktime_tz(data: Any) -> int:
    if data[9] is None:
        raise local_zone("mktime_tz on a date without an offset", "give it one, as tz= would")
    return email.utils.mktime_tz(data)


_PARSE = Cost(100, 1 / 2)
_DATE = '"Sat, 09 Mar 2024 14:05:00 +0100"'

for _name, _returns, _part, _result in (
    ("parsedate", ANY, "[:3]", (2024, 3, 9)),
    ("parsedate_tz", ANY, "[9]", 3600),
    ("parsedate_to_datetime", Shape(datetime), ".hour", 14),
):
    _example = f"email.utils.{_name}({_DATE}){_part}"
    TOPIC.function(f"email.utils.{_name}(data)", _returns, _PARSE, _example, _result)
TOPIC.function(
    "email.utils.mktime_tz(data)",
    ANY,
    _PARSE,
    f"email.utils.mktime_tz(email.utils.parsedate_tz({_DATE}))",
    1709989500,
    run=_mktime_tz,
)
TOPIC.function(
    "email.utils.format_datetime(dt, usegmt:peek=)",
    STR,
    Cost(100, growth=0),
    "email.utils.format_datetime(datetime.datetime(2024, 3, 9))",
    "Sat, 09 Mar 2024 00:00:00 -0000",
)
