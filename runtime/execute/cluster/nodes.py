"""What can be wrong with a node, as opposed to a job."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version

from exprser.errors import ExprserError

NODE_FAULTS = frozenset(
    {"child-died", "disk-full", "file-error", "out-of-memory", "timeout", "url-error"}
    | {"confinement-unavailable", "node-setup"}
)
"""The codes of errors that another attempt, on another node, may not meet."""


@cache
def own_version() -> str:
    return version("exprser")


def check_version(drivers: str) -> None:
    """Driver and tasks plan the job each for itself, so they must be the same program."""
    if drivers != own_version():
        raise node_setup(f"a node has exprser {own_version()}, and the driver has {drivers}")


def node_setup(message: str) -> ExprserError:
    return ExprserError(
        "node-setup",
        message,
        "install the driver's version of exprser on every node, or ship a packed environment:"
        " with -D exprser.archives and -D exprser.command on Hadoop,"
        " or with spark.archives and PYSPARK_PYTHON on Spark",
    )
