"""The functions of posixpath that look only at their arguments. On Unix, it is `os.path`."""

from __future__ import annotations

from ..declare import Topic
from ..entry import Cost
from ..shapes import ANY

TOPIC = Topic()
TOPIC.expose("posixpath", "sep")

for _signature, _call, _result in (
    ("basename(p)", '("/a/b.txt")', "b.txt"),
    ("dirname(p)", '("/a/b.txt")', "/a"),
    ("split(p)", '("/a/b.txt")', ("/a", "b.txt")),
    ("splitext(p)", '("/a/b.txt")', ("/a/b", ".txt")),
    ("splitdrive(p)", '("/a")', ("", "/a")),
    ("isabs(s)", '("/a")', True),
    ("normcase(s)", '("/A")', "/A"),
    ("normpath(path)", '("/a/../b")', "/b"),
    ("join(a, *p)", '("/a", "b")', "/a/b"),
    ("commonprefix(m)", '(["/ab", "/ac"])', "/a"),
    ("commonpath(paths)", '(["/a/b", "/a/c"])', "/a"),
):
    _example = f"posixpath.{_signature.partition('(')[0]}{_call}"
    TOPIC.function(f"posixpath.{_signature}", ANY, Cost(12, 1, growth=2), _example, _result)
