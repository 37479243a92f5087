"""The pure builtins. They are one topic, since their names have no module in front."""

from ...declare import Topic

TOPIC = Topic()

from . import iterables, scalars  # noqa: E402, F401  (they declare the entries)
