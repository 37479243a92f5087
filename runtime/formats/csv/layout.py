"""What the first rows of a CSV file settle for the rest, and the name of each column."""

from __future__ import annotations

from typing import NamedTuple

from exprser.analysis.fields import Fields
from exprser.errors import ExprserError, Span

from .dialect import Dialect


class Layout(NamedTuple):
    """Plain data, since it travels with each piece of the file. It starts as a `Dialect` does."""

    delimiter: str
    quoting: bool
    escape: str
    comment: str
    width: int
    """The number of cells in a row."""
    lines: int = 0
    """The number of lines before the first record."""
    keys: tuple[str, ...] = ()
    columns: tuple[int, ...] = ()
    """The column of each key."""
    unnamed: tuple[int, ...] = ()
    """Columns with no name, whose values would be lost."""
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """The header's cells, trimmed, up to the last that has a name."""
    commented: bool = False
    """Lines that start with `#` were skipped above the header, though `comment` is not set."""
    may_escape: bool = False
    """The file may be TSV with backslash escapes, and no option says whether it is."""

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.delimiter, self.quoting, self.escape, self.comment)


def spellings(name: str) -> set[str]:
    """How the header of a file that was joined on may spell a column's name."""
    if sum(map(str.isalpha, name)) < 3:  # `A` under `a` is as likely to be a value.
        return {name}
    return {name, name.lower(), name.upper(), name.title(), name.capitalize()}


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def with_columns(layout: Layout, cells: list[str], fields: Fields, span: Span) -> Layout:
    """Names each column of the header `cells` as the job spells it, or else as the header does."""
    wanted, notes = fields.always + fields.sometimes, list(layout.notes)
    similar: dict[str, list[int]] = {}
    for at, cell in enumerate(cells):
        similar.setdefault(folded(cell), []).append(at)

    keys: dict[int, list[str]] = {}
    for name in wanted:
        near = similar.get(folded(name), [])
        near = (
            [at for at in near if cells[at] == name]
            or [at for at in near if cells[at].strip() == name]
            or near
        )
        if len({cells[at] for at in near}) > 1:
            raise ExprserError(
                "ambiguous-header",
                f"{name!r} could be any of the columns {', '.join(repr(cells[at]) for at in near)}",
                "spell the name exactly as the header does",
                span,
            )
        for at in near:
            keys.setdefault(at, []).append(name)
            if cells[at] != name:
                notes.append(f"read the column {cells[at]!r} as {name!r}")

    # A first column with no name is an index, as pandas and R write it.
    unnamed = [at for at in similar.get("", []) if at and at not in keys]
    if fields.whole:
        keys |= {at: [x.strip()] for at, x in enumerate(cells) if at not in keys and x.strip()}
        keys.setdefault(0, [""])
    named: dict[str, int] = {}
    for at in sorted(keys):
        for key in keys[at]:
            if named.setdefault(key, at) != at:
                raise ExprserError(
                    "duplicate-column",
                    f"columns {named[key] + 1} and {at + 1} are both named {key!r}",
                    "rename one, or read rows as lists with Job.csv(header=False)",
                    span,
                )
    names = [cell.strip() for cell in cells]
    while len(names) - 1 not in keys and len(names) > 1 and not names[-1]:
        names.pop()
    return layout._replace(
        keys=tuple(named),
        columns=tuple(named.values()),
        unnamed=tuple(unnamed) if fields.whole else (),
        notes=tuple(f"{span.file}: {note}" for note in notes),
        names=tuple(names),
    )
