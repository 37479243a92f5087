"""`python -m exprser_runtime` is the `exprser` command."""

import sys

# `-m` puts the working folder first on the path, where a file could stand in for any module.
if not sys.flags.safe_path:
    del sys.path[0]

from .cli import main

main()
