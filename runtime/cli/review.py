"""`exprser review`."""

from __future__ import annotations

import click

from exprser.policy import Policy

from .display import output_option, show_json, show_text
from .options import CheckCommand, examples, reviewer_options


@click.command(
    cls=CheckCommand,
    epilog=examples(
        "exprser review job.xpr --policy policy.toml",
        "exprser review jobs/ --format sarif > review.sarif",
        "exprser review spark_jobs/ --migrate --fix",
    ),
)
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(readable=False), metavar="PATH..."
)
@output_option("json", "sarif")
@click.option(
    "--migrate", is_flag=True, help="Also judge the functions in PySpark, Dask and mrjob code."
)
@click.option(
    "--fix", is_flag=True, help="With --migrate, add the @exprser.helper marks and the import."
)
@click.option("--ignore", multiple=True, metavar="ID", help="Leave out this rule. Repeatable.")
@reviewer_options
def review(
    paths: tuple[str, ...],
    format: str,
    migrate: bool,
    fix: bool,
    ignore: tuple[str, ...],
    policy: Policy,
) -> None:
    """Check payloads, source, notebooks and folders.

    Nothing is imported or run. Exits 0 when clean, 1 for findings, and 2 when the scan failed.
    """
    from ..review import review as scan
    from ..review import to_sarif

    if fix and not migrate:
        raise click.UsageError("--fix goes with --migrate.")
    report = scan(*paths, policy=policy, migrate=migrate, fix=fix, ignore=ignore)
    if format == "text":
        show_text(str(report))
    else:
        show_json(to_sarif(report) if format == "sarif" else report.as_dict())
        for failure in report.failures:
            click.echo(f"failed: {failure}", err=True)
    click.get_current_context().exit(report.exit_code)
