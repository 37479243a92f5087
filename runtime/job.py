"""A job: steps to build on, and the ways to run them."""

from __future__ import annotations

from .builder import Builder


class Job(Builder):
    __slots__ = ()
