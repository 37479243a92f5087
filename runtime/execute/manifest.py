"""The manifest of an output folder: which approved job made it, from what, and how much.

It holds no time, so the same run writes the same manifest.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import partial
from typing import Any

from exprser import parameters, wire
from exprser.analysis.lineage.policy import may_show
from exprser.errors import ExprserError
from exprser.policy import Policy
from exprser.wire import signing

from ..io.files import Files
from ..io.folder import MANIFEST
from ..io.urls import shown
from ..job.settings import Request
from ..plan.redaction import without_partitions
from .summary import Summary


def manifest(
    request: Request,
    files: Iterable[str],
    summary: Summary,
    signers: list[dict[str, Any]] | None = None,
) -> dict[str, bytes]:
    """The manifest, by its file's name. `files` are those that the request's sources led to."""

    def path(name: str) -> str:
        return without_partitions(shown(name), partial(may_show, policy=request.policy))

    content = {
        "digest": wire.digest(request.payload),
        "signers": signers or _signers(request.payload, request.policy),
        "parameters": parameters.to_json(request.params),
        "inputs": {
            name: [*map(path, source.patterns)] if isinstance(source, Files) else None
            for name, source in request.sources.items()
        },
        "files": [*map(path, files)],
        "counts": {
            "records_in": summary.records_in,
            "records_out": summary.records_out,
            "rejected": summary.rejected,
            "outputs": summary.outputs,
        },
    }
    return {MANIFEST: json.dumps(content, indent=2).encode() + b"\n"}


def _signers(payload: bytes, policy: Policy) -> list[dict[str, Any]]:
    try:
        return [approval._asdict() for approval in signing.approvals(payload, policy)]
    except ExprserError:
        # A policy that asks for no signature has run the job without verifying any.
        return []
