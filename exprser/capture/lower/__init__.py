"""Syntax to tree: one lowering for live functions, for text and for static checks.

The modules here register a rule for each kind of syntax, and reach each other's rules through
`Scope`. The result is validated, and a fault that validation finds is shown in the source.
"""

from __future__ import annotations

import ast

from ... import library, tree, validate
from ...errors import CaptureError, counted
from .. import lookups
from ..source import Definition, Source
from ..unsupported import check_attributes
from . import callbacks, forms, helpers
from .scope import Closure, FrameLayout, Scope, Session, too_deep

__all__ = ["Session", "lower"]


def lower(session: Session, arity: int | None, text: Definition | None = None) -> tree.Function:
    """The validated tree of the session's root, or of `text`, whose names the root then holds."""
    try:
        function = _function(session, arity, text)
        validate.validate(function, session.policy, check_hosts=False)
        check_attributes(function)
    except RecursionError:
        raise too_deep() from None
    except CaptureError as error:
        # The error shows its own place; a trail through the rules would only bury it.
        raise error.with_traceback(None) from None
    except validate.Invalid as error:
        span = session.span(error.node) or session.span(function)
        raise CaptureError(error.code, error.message, error.hint, span) from None
    if arity not in (None, function.arity):
        raise CaptureError(
            "wrong-arity",
            f"the function takes {counted(function.arity, 'argument')}, "
            f"but it is called with {arity}",
            "take a pair as one parameter and index it, as in `lambda kv: kv[0]`"
            if arity == 1 < function.arity
            else f"give it {counted(arity or 0, 'argument')}",
            session.span(function),
        )
    return function


def _function(session: Session, arity: int | None, text: Definition | None) -> tree.Function:
    root = session.trace.root
    if text:
        closure = Closure(text.node, Scope(session, text, root, FrameLayout()))
        return helpers.lower(helpers.helper_for(session, closure))
    if isinstance(root.value, Definition) or (
        lookups.is_shippable(root.value) and not forms.is_special(root.value)
    ):
        return helpers.lower(helpers.helper_for(session, root._replace(name="")))
    nowhere = Definition(
        ast.Lambda(ast.arguments([], [], None, [], [], None, []), ast.Constant(None)),
        Source("", ()),
    )
    scope = Scope(session, nowhere, root, FrameLayout())
    if arity is None:
        arity = 2 if _combines(root.value) else next(callbacks.fitting_arities(scope, root))
    params, body = callbacks.expand(scope, root, arity)
    if isinstance(body, tree.Apply) and _passes_on(body, params):
        return body.function
    return scope.frame.function("", arity, body)


def _passes_on(call: tree.Apply, params: tuple[tree.Var, ...]) -> bool:
    plain = not call.keywords and all(type(arg) is tree.Var for arg in call.args)
    return plain and call.args == params


def _combines(function: object) -> bool:
    """Whether it takes any number of like values, as `set.union` and `math.gcd` do."""
    entry = library.identify(function)
    params = [p for p in entry.params if p.positional and p.name != "self"] if entry else []
    return len(params) == 1 and params[0].variadic
