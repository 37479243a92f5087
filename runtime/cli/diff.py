"""`exprser diff`."""

from __future__ import annotations

import click

from exprser.policy import Policy

from .display import output_option, show_code, show_json
from .options import CheckCommand, examples, reviewer_options, valid_payload


@click.command(cls=CheckCommand, epilog=examples("exprser diff approved.xpr job.xpr"))
@click.argument("old", type=click.Path(dir_okay=False))
@click.argument("new", type=click.Path(dir_okay=False))
@output_option("json")
@click.option("--full", is_flag=True, help="Show every change to large values.")
@reviewer_options
def diff(old: str, new: str, format: str, full: bool, policy: Policy) -> None:
    """Show what changed between two payloads.

    New capabilities come first. Exits 0 if their code and values are the same, 1 if they differ,
    and 2 if either cannot be read.
    """
    from .. import review
    from ..review.contents import for_reading

    before, after = (valid_payload(path, for_reading(policy)) for path in (old, new))
    difference = review.diff(before, after, policy=policy, full=full or format == "json")
    if format == "json":
        show_json(difference.as_dict())
    else:
        show_code(str(difference), "diff")
    click.get_current_context().exit(0 if difference.same else 1)
