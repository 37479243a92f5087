"""How each known Python's bytecode differs from the others'.

An instruction that only some versions have needs no entry: its name says what it does. The table
holds what the same name means differently. A Python that is not in it is never read.
"""

from typing import NamedTuple


class Dialect(NamedTuple):
    null_first: bool
    """A call's empty `self` slot lies under the callee, not over it."""
    method_bit: int
    """The bit of LOAD_ATTR's argument that asks for a method."""
    bool_bit: int
    """The bit of COMPARE_OP's argument that makes the result a bool."""
    pop_after_loop: bool
    """END_FOR leaves the iterator to a POP_TOP."""
    null_keywords: bool
    """CALL_FUNCTION_EX always has a slot for keywords."""
    common_constants: tuple[object, ...] = ()
    """What LOAD_COMMON_CONSTANT indexes."""


_BUILTINS = (AssertionError, NotImplementedError, tuple, all, any)

DIALECTS = {
    (3, 11): Dialect(True, 0, 0, False, False),
    (3, 12): Dialect(True, 1, 0, False, False),
    (3, 13): Dialect(False, 1, 16, True, False),
    (3, 14): Dialect(False, 1, 16, False, True, _BUILTINS),
    (3, 15): Dialect(False, 1, 16, False, True, (*_BUILTINS, list, set, None, "", True, False, -1)),
}
