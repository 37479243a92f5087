"""Decimal operators read the thread's context, so code that uses Decimal runs under the default."""

from __future__ import annotations

import decimal

from . import syntax as s
from .emitter import Block, Namespace

# Spelled out, as a program can change decimal.DefaultContext. Only its flags are ever written to.
_DEFAULT = decimal.Context(
    prec=28,
    rounding=decimal.ROUND_HALF_EVEN,
    Emin=-999_999,
    Emax=999_999,
    capitals=1,
    clamp=0,
    flags=[],
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)


def in_default_context(names: Namespace, body: Block) -> Block:
    saved, switch = names.temp(), names.bind(decimal.setcontext)
    return [
        s.assign(saved, s.call(names.bind(decimal.getcontext))),
        s.Expr(s.call(switch, names.bind(_DEFAULT))),
        s.Try(body, [], [], [s.Expr(s.call(switch, s.load(saved)))]),
    ]
