"""Validated trees to callables, through `ast` nodes and never through text.

Generated code has empty builtins, and reaches other objects only through made-up globals.
`verify.py` checks every module just before it is executed. `guards.py`, `changes.py` and
`decimals.py` hold what the generated code calls; the other files write that code.
"""

from .unit import Unit, Value, compile_analysed, compile_function

__all__ = ["Unit", "Value", "compile_analysed", "compile_function"]
