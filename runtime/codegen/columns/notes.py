"""What `explain` says of the parts of a function that do not run as kernels."""

from typing import NamedTuple

NO_KERNEL = "it runs once for each distinct input, so give it only the fields that it needs"


class Note(NamedTuple):
    reason: str
    hint: str
    """What to write instead."""


class Unsupported(Exception):
    """The enclosing function must run in Python. Has what the function does, and a hint."""
