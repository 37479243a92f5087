"""The findings in a valid tree, wherever the tree came from.

Payloads and source meet here, so a job has the same findings before and after it is built.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from textwrap import shorten
from typing import cast

from exprser import tree, values
from exprser.analysis import analyse
from exprser.analysis.lineage.policy import Breach, breaches
from exprser.errors import ExprserError
from exprser.library import patterns
from exprser.parameters import with_placeholders
from exprser.policy import Policy
from exprser.render.code import Code
from exprser.render.text import write
from exprser.values import credentials

from ..job.field_policy import job_breaches
from .contents import LONE, Held, held_values, host_calls, leaves, lineage_of
from .findings import Finding, Place
from .listing import Listing
from .masking import Mask

LARGE = 256 << 10
"""Encoded bytes past which a constant is a finding."""

Locate = Callable[[tree.Node | None], Place]

_ENVIRONMENT = re.compile(
    r"""\benviron\[['"]([^'"]+)['"]]|^['"]([^'"]+)['"] (?:not )?in .*environ$"""
)
"""How capture names a value that it looked up in the environment."""

_REFUSALS = {"credential": "captured-credential", "exponential-pattern": "costly-pattern"}


def refusal(error: ExprserError, place: Place, *, by_policy: bool = False) -> Finding:
    """The finding for what capture or the loader raised."""
    rule = "policy-breach" if by_policy else _REFUSALS.get(error.code, "not-shippable")
    return Finding(rule, error.message, error.hint, place, error.code)


def lenient(policy: Policy) -> Policy:
    """A policy with only size limits, each the larger of `policy`'s and the default.

    A payload that this policy refuses is invalid, rather than in breach of `policy`.
    """
    usual = Policy().settings()
    limits = {k: max(getattr(policy, k), v) for k, v in usual.items() if type(v) is int}
    return Policy.from_settings(limits)


def field_breaches(steps: Sequence[tree.Step], policy: Policy) -> Iterable[Breach]:
    if steps[0].op == LONE and policy.restricts_fields:
        return breaches(lineage_of(steps), policy)
    return job_breaches(steps, policy)


def breach_finding(breach: Breach, place: Place, mask: Mask) -> Finding:
    """The finding for a breach of a field policy, which quotes the offending expression."""
    _, function, node = breach.site
    subject = "the step"
    if function and node:
        written = write(Code(function, Listing(mask)).part(cast(tree.Effect, node)))
        subject = f"`{shorten(written, 200, placeholder=' ...')}`"
    return Finding("policy-breach", f"{subject} {breach.message}", breach.hint, place, breach.code)


def _holder(name: str) -> str:
    return f"`{name}`" if name else "a literal"


def credential(name: str, place: Place, key: object = None) -> Finding:
    holder = _holder(name)
    entry = "" if key is None else f"the entry {key!r:.60} of "
    return Finding(
        "captured-credential",
        f"{entry}{holder} looks like a credential, and anyone who has the payload can read it",
        "keep it on the worker, behind a host function; if the payload was shared, revoke it",
        place,
    )


def frozen_environment(variable: str, place: Place) -> Finding:
    return Finding(
        "frozen-environment",
        f"the environment variable {variable} keeps the value that it had when the job was built",
        "for a value that changes between runs, declare a parameter with exprser.param",
        place,
    )


def check_step(
    step: tree.Step, locate: Locate, mask: Mask, approved_hosts: Collection[str]
) -> Iterator[Finding]:
    """`mask` must have learned the credentials of the whole payload."""
    for held in held_values(step):
        yield from _check_value(held, locate, mask)
    for name, node in {node.name: node for node in host_calls(step)}.items():
        if name not in approved_hosts:
            yield Finding(
                "host-function",
                f"the host function `{name}` is not part of the payload, and may do anything",
                "review it where it is installed, then list it in the policy",
                locate(node),
            )
    if any(analyse(with_placeholders(f)).superlinear for f in step.functions if f):
        yield Finding(
            "super-linear-cost",
            "the work of one call can grow faster than its input",
            "look for nested loops over the input; a set, a dict or a join often replaces one",
            locate(None),
        )


def _check_value(held: Held, locate: Locate, mask: Mask) -> Iterator[Finding]:
    name, value, node = held
    if mask.covers([name, value]):
        keys = [secret.key for secret in credentials.find(name, value)]
        yield credential(name, locate(node), keys[0] if keys else None)
    elif value is not None and (lookup := _ENVIRONMENT.search(name)):
        yield frozen_environment(lookup[1] or lookup[2], locate(node))
    for pattern in (leaf for leaf in leaves(value) if isinstance(leaf, re.Pattern)):
        # Searching restarts a pattern at every offset, which alone makes most patterns quadratic.
        # The cost class tells of that. A finding is for a pattern that is slow from one offset.
        if patterns.check(pattern.pattern, pattern.flags, "match") != "linear":
            shown = f"{pattern.pattern!r:.100}"
            if mask.covers(pattern):
                shown = f"in {name or 'a literal'}"
            yield Finding(
                "costly-pattern",
                f"the pattern {shown} takes polynomial time on crafted text",
                "bound its repeats, or narrow them so that they cannot match the same text",
                locate(node),
            )
    if (size := len(values.encode(value))) > LARGE:
        yield Finding(
            "large-constant",
            f"{_holder(name)} takes {size:,} bytes, too many to review",
            "check where it comes from, or read it as a second input and join",
            locate(node),
        )
