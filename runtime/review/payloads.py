"""Review of a payload. It goes through the loader itself, so what passes review loads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from exprser.errors import ExprserError, Span
from exprser.policy import DEFAULT, Policy
from exprser.tree import Step
from exprser.wire import open_envelope
from exprser.wire.signing import signers

from .checks import Locate, breach_finding, check_step, field_breaches, lenient, refusal
from .contents import LONE, for_reading, read_steps, title
from .findings import Finding, Place
from .masking import Mask


def check_payload(
    payload: bytes, file: str, policy: Policy, mask: Mask
) -> tuple[Sequence[Step], list[Finding]]:
    """Its steps, if it is valid, and its findings."""
    whole = Place(Span(file))
    try:
        steps = read_steps(payload, lenient(policy), check_hosts=False)
    except ExprserError as error:
        return (), [refusal(error, whole)]
    # A loader stops at its first objection. A reviewer is told of each kind.
    checks: list[Callable[[], object]] = [
        lambda: signers(payload),
        lambda: open_envelope(payload, policy),
        lambda: read_steps(payload, for_reading(policy), check_hosts=False),
    ]
    if policy != DEFAULT:  # Otherwise a host function is a finding of its own, and no breach.
        hosts = lenient(policy).replace(host_functions=policy.host_functions)
        checks.append(lambda: read_steps(payload, hosts, check_hosts=True))
    refusals: dict[str, Finding] = {}
    for check in checks:
        try:
            check()
        except ExprserError as error:
            refusals.setdefault(error.code, refusal(error, whole, by_policy=check is not checks[0]))
    mask.learn_from(steps)
    fields = [
        breach_finding(breach, _place(file, breach.site.step, steps), mask)
        for breach in field_breaches(steps, policy)
    ]
    return steps, [*refusals.values(), *fields, *check_steps(steps, file, policy, mask)]


def check_steps(steps: Sequence[Step], file: str, policy: Policy, mask: Mask) -> Iterator[Finding]:
    for position, step in enumerate(steps):
        yield from check_step(step, _always(_place(file, position, steps)), mask, policy.host_names)


def _place(file: str, position: int, steps: Sequence[Step]) -> Place:
    step = steps[position]
    return Place(Span(file), "" if step.op == LONE else title(position, step))


def _always(place: Place) -> Locate:
    return lambda _: place
