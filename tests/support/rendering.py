"""Running a rendering as the Python that it is."""

import ast
import warnings


def evaluate(source):
    """The function that a rendering ends with."""
    with warnings.catch_warnings(action="ignore"):
        return _run(source)


def _run(source):
    *before, last = ast.parse(source).body
    scope = {"__name__": __name__}
    exec(compile(ast.Module(before, []), "<rendering>", "exec"), scope)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), "<rendering>", "eval"), scope)
    exec(compile(ast.Module([last], []), "<rendering>", "exec"), scope)
    return scope[last.name]
