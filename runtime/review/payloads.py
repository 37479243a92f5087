"""Review of a payload. It goes through the loader itself, so what passes review loads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from exprser.errors import ExprserError, Span
from exprser.policy import DEFAULT, Policy
from exprser.tree import Step
from exprser.wire.signing import signers

from .checks import Locate, check_step, lenient, refusal
from .contents import LONE, read_steps, title
from .findings import Finding, Place
from .masking import Mask


def check_payload(
    payload: bytes, file: str, policy: Policy, mask: Mask
) -> tuple[Sequence[Step], list[Finding]]:
    """Its steps, if it is valid, and its findings."""
    whole = Place(Span(file))
    findings = []
    try:
        # Without a policy of the user's, a host function is a finding of its own and no breach.
        steps = read_steps(payload, policy, check_hosts=policy != DEFAULT)
    except ExprserError as breach:
        try:
            steps = read_steps(payload, lenient(policy), check_hosts=False)
        except ExprserError as error:
            return (), [refusal(error, whole)]
        findings.append(refusal(breach, whole, by_policy=True))
    try:
        signers(payload)
    except ExprserError as error:
        if error.code not in [finding.code for finding in findings]:
            findings.append(refusal(error, whole))
    return steps, [*findings, *check_steps(steps, file, policy, mask)]


def check_steps(steps: Sequence[Step], file: str, policy: Policy, mask: Mask) -> Iterator[Finding]:
    for position, step in enumerate(steps):
        place = Place(Span(file), "" if step.op == LONE else title(position, step))
        yield from check_step(step, _always(place), mask, policy.host_names)


def _always(place: Place) -> Locate:
    return lambda _: place
