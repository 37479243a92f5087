"""The trust boundary: a tree that passes is one that the compiler may take at its word.

Capture, review and every loader run these same checks, so what passes one passes the others.
"""

from .calls import candidates
from .invalid import Invalid
from .ownership import owned
from .rules import most_nodes, validate, validate_job

__all__ = ["Invalid", "candidates", "most_nodes", "owned", "validate", "validate_job"]
