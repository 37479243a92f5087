"""`python -m exprser_runtime` is the `exprser` command."""

from .cli import main

main()
