"""Validated trees to callables, through `ast` nodes and never through text.

Generated code has empty builtins. It names nothing from a payload but the methods, fields and
keywords that validation has passed, and reaches other objects only through made-up globals.
"""

from .unit import Unit, Value, compile_analysed, compile_function

__all__ = ["Unit", "Value", "compile_analysed", "compile_function"]
