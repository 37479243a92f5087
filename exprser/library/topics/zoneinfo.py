"""zoneinfo. Rules come from the worker's time zone database; its own zone cannot be named."""

from __future__ import annotations

from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from ...values.forms import find_zone
from ..declare import Topic
from ..entry import Cost
from ..formats import local_zone
from ..shapes import ANY, Shape

TOPIC = Topic()


def _zone(key: Any) -> Any:
    if not isinstance(key, str):
        raise TypeError("a time zone's key must be a str")
    _refuse_local(key)
    return find_zone(key)


def _refuse_local(key: Any) -> None:
    if isinstance(key, str) and key.rpartition("/")[2].lower() in ("localtime", "posixrules"):
        raise local_zone(f"the zone {key!r}", 'name the zone: tz=ZoneInfo("Europe/Paris")')


_PARIS = 'zoneinfo.ZoneInfo("Europe/Paris")'
_JULY = "datetime.datetime(2024, 7, 1)"

TOPIC.function(
    "zoneinfo.ZoneInfo(key)",
    Shape(ZoneInfo),
    Cost(1000),
    f"{_PARIS}.key",
    "Europe/Paris",
    run=_zone,
    foresee=lambda arguments: _refuse_local(arguments["key"].value),
)
for _name, _result in (
    ("utcoffset", timedelta(hours=2)),
    ("dst", timedelta(hours=1)),
    ("tzname", "CEST"),
):
    _example = f"{_PARIS}.{_name}({_JULY})"
    TOPIC.method(f"zoneinfo.ZoneInfo.{_name}(dt, /)", ANY, Cost(4, growth=0), _example, _result)
