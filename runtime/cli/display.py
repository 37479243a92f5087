"""Printing for people and for programs. Colour is added only on a terminal, and never as markup."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from typing import Any

import click


def output_option(*formats: str) -> Callable[[Any], Any]:
    choice = click.Choice(["text", *formats])
    return click.option("--format", type=choice, default="text", show_default=True)


def show_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))


def show_text(text: str) -> None:
    encoding = sys.stdout.encoding or "ascii"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def show_code(text: str, language: str) -> None:
    if not sys.stdout.isatty():
        return show_text(text)
    from rich.console import Console
    from rich.syntax import Syntax

    highlighted = Syntax("", language, theme="ansi_dark").highlight(text)
    # The terminal folds long lines itself. Cropping would hide code.
    return Console().print(highlighted, soft_wrap=True, end="")
