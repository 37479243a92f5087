"""How a CSV file spells its fields."""

from __future__ import annotations

import re
from typing import NamedTuple

_LETTERS = {"t": "\t", "n": "\n", "r": "\r"}


class Dialect(NamedTuple):
    delimiter: str
    """One character, or one and a space: then spaces at the start of a field are skipped."""
    quoting: bool = True
    escape: str = ""
    """Inside quotes, it makes a quote or itself literal. With no quoting, see `unescaped`."""
    comment: str = ""
    """What the lines that are skipped start with."""

    @property
    def is_standard(self) -> bool:
        """Whether the `csv` module reads this dialect as it stands."""
        return self.quoting and not self.escape and not self.comment

    def quoted_field(self) -> str:
        """A pattern for a field in quotes, with any spaces that are skipped before it."""
        escape = re.escape(self.escape)
        escaped = rf"|{escape}[\s\S]" if escape else ""
        return rf'{" *+" if self.delimiter[1:] else ""}"(?:[^"{escape}]++|""{escaped})*+"'

    def field(self) -> str:
        """A pattern for any field whose quotes are closed."""
        unquoted = '(?! *")' if self.delimiter[1:] else '(?!")'
        return rf"(?:{self.quoted_field()}|{unquoted})[^{re.escape(self.delimiter[0])}\r\n]*+"

    def comment_line(self) -> str:
        """A pattern for a comment, without its line end."""
        return rf"(?<![^\r\n]){re.escape(self.comment)}[^\r\n]*+" if self.comment else "(?!)"

    def standardized(self, text: str) -> str:
        """Rows of this dialect as the `csv` module reads them. A comment becomes a blank line."""
        escape = re.escape(self.escape)

        def spelled(found: re.Match[str]) -> str:
            if not found[1]:
                return " "
            if not escape or self.escape not in found[1]:
                return found[1]
            return re.sub(f'{escape}(?:(")|({escape}))', r"\1\1\2", found[1])

        if not any(mark and mark in text for mark in (self.escape, self.comment)):
            return text
        starts_field = rf"(?<![^{re.escape(self.delimiter[0])}\r\n])"
        return re.sub(f"{self.comment_line()}|{starts_field}({self.quoted_field()})", spelled, text)

    def unescaped(self, cell: str) -> str:
        r"""A cell of a file with no quoting, with `\t`, `\n`, `\r` and `\\` as TSV means them."""
        escape = re.escape(self.escape)
        return re.sub(f"{escape}([tnr{escape}])", lambda m: _LETTERS.get(m[1], m[1]), cell)
