"""Payloads as Python source, for people.

A rendering is ASCII, evaluates as its payload does, and is parsed back before anyone sees it.
"""

from __future__ import annotations

from ..load import load
from ..policy import Policy
from .module import Module


def to_source(payload: bytes, *, policy: Policy | None = None) -> str:
    """A module that ends with the payload's function, or leaves its job in `job`.

    >>> to_source(serialize("lambda x: x + 1"))
    'lambda x: x + 1'

    Captured values are written in full, credentials too. Host functions are looked up in a
    mapping named `host_functions`, which whoever runs the source supplies.
    """
    return Module().source(load(payload, policy, check_hosts=False))
