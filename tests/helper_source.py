"""Defines helpers from text, with source that capture can find."""

import itertools
import linecache
import textwrap
import warnings

from expressions import SCOPE

_numbers = itertools.count()


def define(text, **names):
    """The last function that `text` defines."""
    text, file = textwrap.dedent(text), f"<helper {next(_numbers)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    scope = SCOPE | names
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        exec(compile(text, file, "exec"), scope)
    return [value for value in scope.values() if hasattr(value, "__code__")][-1]
