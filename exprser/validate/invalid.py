"""A refusal that knows its node, so that capture can point at the source."""

from __future__ import annotations

from ..errors import PayloadError, Span


class Invalid(PayloadError):
    """A tree breaks a rule of the language or of the policy."""

    def __init__(
        self,
        code: str,
        message: str,
        hint: str = "",
        span: Span | None = None,
        *,
        node: object = None,
    ) -> None:
        super().__init__(code, message, hint, span)
        self.node = node


def malformed(node: object, what: str) -> Invalid:
    """For trees that no Python source gives."""
    return Invalid("invalid-tree", f"the tree is invalid: {what}", node=node)
