"""copy, for plain data."""

from __future__ import annotations

import copy
from typing import Any

from ...values import records
from ..copies import deep_copy, shallow_copy
from ..declare import Topic
from ..entry import Cost, Trait
from ..shapes import ANY

TOPIC = Topic()


def _copy(x: Any) -> Any:
    cls: type = type(x)
    if records.class_fields(cls):
        return copy.copy(x)
    if hasattr(x, "__iter__") and not hasattr(x, "__getitem__") and not isinstance(x, set):
        return _deepcopy(x)  # It refuses an iterator or a view.
    return shallow_copy(x)


def _deepcopy(x: Any) -> Any:
    return deep_copy(x, lazy=False)


TOPIC.function(
    "copy.copy(x:spine)", ANY, Cost(4, 1 / 4), "copy.copy([1])", [1], run=_copy, fresh=True
)
TOPIC.function(
    "copy.deepcopy(x)",
    ANY,
    Cost(10, 4),
    "copy.deepcopy([[1]])",
    [[1]],
    run=_deepcopy,
    traits=Trait.DETACHES,
)
