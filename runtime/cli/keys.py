"""`exprser keygen`, `sign` and `verify`."""

from __future__ import annotations

import os

import click

from exprser.errors import printable
from exprser.policy import Policy

from ..io.storage import is_device
from .display import show_text
from .options import examples, payload_option, policy_options, valid_payload, write_file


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


@click.command(epilog=examples("exprser sign job.xpr --key alice.key -o signed.xpr"))
@click.argument("payload", type=click.Path(dir_okay=False))
@click.option("--key", required=True, type=click.Path(dir_okay=False), metavar="NAME.key")
@payload_option("PAYLOAD itself")
@policy_options
def sign(payload: str, key: str, output: str | None, policy: Policy) -> None:
    """Approve a payload with your key.

    Its digest and its other signatures stay as they are. One that is invalid, or that the policy's
    limits or groups refuse, is not signed.
    """
    from exprser.wire import digest, signing

    output = output or payload
    if os.path.exists(output) and os.path.exists(key) and os.path.samefile(output, key):
        raise click.UsageError("The signed payload would overwrite the key.")
    data = valid_payload(payload, policy.without_approval())
    write_file(output, signing.sign(data, key))
    if not is_device(output):
        show_text(f"signed {digest(data)} as {printable(output)}")


@click.command(epilog=examples("exprser verify signed.xpr --trust alice.pub"))
@click.argument("payload", type=click.Path(dir_okay=False))
@policy_options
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
