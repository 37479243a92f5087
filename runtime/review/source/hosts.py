"""The host functions that a module defines, read from its source without importing it."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec

from exprser.errors import ExprserError
from exprser.marks import host_name
from exprser.policy import HostFunction

from .documents import read_document
from .origins import Project
from .scopes import Module
from .standins import StandIns


def declared_hosts(module: str) -> list[HostFunction]:
    """What `--host-functions MODULE` provides. `module` is a dotted name or a `.py` file."""
    is_file = module.endswith(".py") and os.path.isfile(module)
    file = module if is_file else _source_file(module)
    name = os.path.basename(module).removesuffix(".py") if is_file else module
    found: dict[str, HostFunction] = {}
    if file:
        project = Project([*sys.path, os.curdir])
        top, standins = project.add(Module(read_document(file))).top, StandIns(project)
        for member in top.bindings:
            if host := host_name(standins.resolve(top, member)):
                found[host] = HostFunction(host, f"{name}:{member}")
    if not found:
        raise ExprserError(
            "bad-policy",
            f"no host function is marked in the source of {module}"
            if file
            else f"cannot find the source of the module {module}",
            "a review imports nothing: list the functions under [host_functions] in a --policy",
        )
    return [*found.values()]


def _source_file(module: str) -> str | None:
    """Finds a module one package at a time, since `find_spec` would import its parents."""
    root, *parts = module.split(".")
    if not root.isidentifier():
        return None
    spec = find_spec(root) or PathFinder.find_spec(root, [os.getcwd()])
    for part in parts:
        spec = spec and PathFinder.find_spec(part, spec.submodule_search_locations or [])
    return spec.origin if spec and spec.origin and spec.origin.endswith(".py") else None
