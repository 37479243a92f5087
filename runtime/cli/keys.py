"""`exprser keygen`, `sign` and `verify`."""

from __future__ import annotations

import os
import re
import sys
from contextlib import nullcontext, redirect_stdout
from datetime import UTC, datetime, timedelta

import click

from exprser.errors import ExprserError, printable
from exprser.policy import Policy
from exprser.wire.approval import utc

from ..io.storage import is_device
from .display import show_code, show_text
from .options import (
    examples,
    naming,
    payload_option,
    read_payload,
    reviewer_options,
    valid_payload,
    write_file,
)

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@click.command(epilog=examples("exprser keygen alice"))
@click.argument("name", type=click.Path())
def keygen(name: str) -> None:
    """Make a signing key: NAME.key and NAME.pub.

    They are Ed25519 keys in PEM files. Only you can read NAME.key, and none is ever overwritten.
    """
    from exprser.wire import signing

    private, public = signing.keygen(name)
    show_text(f"wrote {printable(private)} (keep it secret) and {printable(public)}")
    show_text(f"fingerprint {signing.fingerprint(public)}")


def _expiry(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if span := re.fullmatch("([0-9]+)([smhd])", text):
            return datetime.now(UTC) + timedelta(seconds=int(span[1]) * _SECONDS[span[2]])
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise click.BadParameter("give 2030-01-31, 2030-01-31T09:00Z, 90d or 12h.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@click.command(
    epilog=examples(
        "exprser sign job.xpr --key alice.key -o signed.xpr",
        "exprser sign job.xpr --key bob.key --expires 90d --note 'ticket 4711'",
    )
)
@click.argument("payload", type=click.Path(dir_okay=False))
@click.option("--key", required=True, type=click.Path(dir_okay=False), metavar="NAME.key")
@payload_option("PAYLOAD itself")
@click.option(
    "--expires",
    metavar="WHEN",
    callback=_expiry,
    help="When the approval ends: a date or time (UTC unless stated), or a span such as 90d.",
)
@click.option("--note", default="", help="One line for those who read the approval.")
@click.option("--force", is_flag=True, help="Sign although the review has error findings.")
@reviewer_options
def sign(
    payload: str,
    key: str,
    output: str | None,
    expires: datetime | None,
    note: str,
    force: bool,
    policy: Policy,
) -> None:
    """Show a payload and its findings, and approve it with your key.

    Its digest and its other signatures stay as they are. An invalid payload is never signed.
    """
    from exprser.wire import digest, signing

    output = output or payload
    if os.path.exists(output) and os.path.exists(key) and os.path.samefile(output, key):
        raise click.UsageError("The signed payload would overwrite the key.")
    data = read_payload(payload, policy)
    # Standard output may be where the payload goes.
    with redirect_stdout(sys.stderr) if is_device(output) else nullcontext():
        _show_for_approval(data, payload, policy, force)
    write_file(output, signing.sign(data, key, expires=expires, note=note))
    if not is_device(output):
        until = f", until {utc(int(expires.timestamp()))}" if expires else ""
        show_text(f"signed {digest(data)} as {printable(output)}{until}")
    if expires and expires <= datetime.now(UTC):
        click.echo("warning: the approval has already expired", err=True)


def _show_for_approval(data: bytes, path: str, policy: Policy, force: bool) -> None:
    from .. import review
    from ..review.checks import lenient

    with naming(path):
        seen = review.inspect(
            data, policy=lenient(policy).replace(trusted_keys=policy.trusted_keys)
        )
    show_text(f"{seen.header}\n")
    show_code(seen.source, "python")
    findings = review.review_payload(data, name=path, policy=policy.without_approval()).findings
    for finding in findings:
        show_text(f"\n{finding}")
    errors = [finding for finding in findings if finding.severity == "error"]
    if errors and not force:
        raise ExprserError(
            "has-findings",
            f"{path} is not signed, since its review found {errors[0].id}: {errors[0].message}",
            "have the job mended, or approve it as it is with --force",
        )


@click.command(epilog=examples("exprser verify signed.xpr --trust alice.pub"))
@click.argument("payload", type=click.Path(dir_okay=False))
@reviewer_options
def verify(payload: str, policy: Policy) -> None:
    """Check that a trusted key signed a payload.

    Give the keys with --trust or --policy. Exits 0 only if the payload is also valid.
    """
    from exprser.wire import digest, signing

    if policy.trusted_keys is None:
        raise click.UsageError("Name the keys that you trust, with --trust NAME.pub or --policy.")
    data = valid_payload(payload, policy)
    for approval in signing.approvals(data, policy):
        if approval.trusted and not approval.expired:
            show_text(f"{digest(data)} is signed by {printable(str(approval))}")
