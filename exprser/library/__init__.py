"""The functions and methods that shipped code may call, one record each.

No entry reads the machine's state, calls an argument other than through a declared callback,
or returns a function, class or module. Entries are declared in `topics/` and load by topic.
"""

from .index import GROUPS
from .scope import member, text_scope
from .table import bind, entries, entry, identify, method_for, methods
from .types import error_type, field_names, fields, plain_type, type_name

__all__ = [
    "GROUPS",
    "bind",
    "entries",
    "entry",
    "error_type",
    "field_names",
    "fields",
    "identify",
    "member",
    "method_for",
    "methods",
    "plain_type",
    "text_scope",
    "type_name",
]
