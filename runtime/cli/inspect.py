"""`exprser inspect`."""

from __future__ import annotations

import click

from exprser.policy import Policy

from .display import output_option, show_code, show_json, show_text
from .options import examples, naming, read_payload, reviewer_options


@click.command(epilog=examples("exprser inspect job.xpr", "exprser inspect job.xpr --format json"))
@click.argument("payload", type=click.Path(dir_okay=False))
@output_option("json", "openlineage", "mermaid")
@click.option("--full", is_flag=True, help="Show large values too. Credentials stay masked.")
@reviewer_options
def inspect(payload: str, format: str, full: bool, policy: Policy) -> None:
    """Show what a payload does, without running it.

    The formats openlineage and mermaid give only its field lineage.
    """
    from .. import review

    with naming(payload):
        seen = review.inspect(
            read_payload(payload, policy), policy=policy, full=full or format == "json"
        )
    if format == "json":
        show_json(seen.as_dict())
    elif format == "openlineage":
        show_json(seen.as_openlineage())
    elif format == "mermaid":
        show_text(seen.as_mermaid())
    else:
        show_text(f"{seen.header}\n")
        show_code(seen.source, "python")
