"""What an error may show: only the fields that the job reads, and no captured credential.

A record in a rejects file is kept whole, so that nothing is lost, unless a field policy applies.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any

from exprser import tree
from exprser.analysis.lineage.heap import InputField, Ref, Slot, Value, holders_in, union
from exprser.errors import ExprserError, Span
from exprser.values import credentials
from exprser.values.records import declared_fields

from ..failures import SKIP_HINT, Failure, RecordError, ValuesOf, brief
from ..job.lineage import JobLineage, trace
from ..job.operators import is_private

_STRETCH = 6
"""Any run of this many characters from a credential is masked, in upper or lower case."""
_PARTITION = re.compile(r"(?<![^/\s])([^/\s=]+)=[^/]*(?=/)")


class _Hidden:
    def __repr__(self) -> str:
        return "..."


_HIDDEN = _Hidden()


@contextmanager
def masking(steps: Sequence[tree.Step]) -> Iterator[None]:
    """Redacts the block's error, which may quote a result, a key or a path."""
    try:
        yield
    except ExprserError as error:
        redactor, span = Redactor(steps), error.span
        message = redactor.masked(error.message)
        if not isinstance(error, RecordError):
            message = redactor.paths(message)
        span = span and span._replace(
            file=redactor.paths(span.file), text=redactor.masked(span.text)
        )
        if (message, span) != (error.message, error.span):
            ExprserError.__init__(error, error.code, message, error.hint, span)
            error.__cause__ = error.__context__ = None
        raise


def without_partitions(text: str, may_show: Callable[[str], bool]) -> str:
    """A folder such as `year=2024/` holds a field's value. Keeps only those that may be shown."""
    return _PARTITION.sub(lambda found: found[0] if may_show(found[1]) else f"{found[1]}=...", text)


class Redactor:
    """Writes a job's error messages. The job is analysed only when the first error occurs."""

    def __init__(self, steps: Sequence[tree.Step]) -> None:
        self._steps = steps
        self.private = any(map(is_private, steps))
        """A field policy applies."""
        # A run may reject many records, all of one shape.
        self._part = lru_cache(maxsize=4096, typed=True)(self._find_part)
        self._is_all_read = lru_cache(maxsize=4096)(self._find_is_all_read)

    def error(
        self, failure: Failure, label: str, span: Span | None, hint: str = SKIP_HINT
    ) -> ExprserError:
        span = span and span._replace(file=self.paths(span.file))
        error = failure._replace(value=self.shown(failure.value, failure.step)).error(
            label, span, hint
        )
        masked = type(error)(error.code, self.masked(error.message), error.hint, span)
        # A traceback prints the cause's own message.
        if not self.private and not self._stretches:
            masked.__cause__ = failure.cause
        return masked

    def source_line(self, span: Span, source: int, record: Any = _HIDDEN) -> Span:
        """The place of an input's record. Its text is quoted only if the job reads all of it."""
        span = span._replace(file=self.paths(span.file))
        if self._reads(InputField(source)) or not span.text:
            return span._replace(text=self.masked(span.text))
        shown = self._pruned(record, frozenset({Ref(InputField(source))}))
        return Span(
            span.file, span.line, text="" if shown is _HIDDEN else self.masked(brief(shown))
        )

    def shown(self, value: Any, step: int) -> Any:
        """What step `step` was given, without the fields that the job does not read."""
        if isinstance(value, ValuesOf):
            return value
        return self._pruned(value, self._traced.given[step])

    def paths(self, text: str) -> str:
        """Under a field policy, `text` without the partitions that the job does not read."""
        if not self.private:
            return text
        inputs = [at for at, step in enumerate(self._steps) if not step.inputs]
        return without_partitions(
            text, lambda x: all(self._reads(InputField(n, (x,))) for n in inputs)
        )

    def masked(self, text: str) -> str:
        if not self._stretches:
            return text
        secret = [False] * len(text)
        for size in set(map(len, self._stretches)):
            for at in range(len(text) - size + 1):
                if text[at : at + size].lower() in self._stretches:
                    secret[at : at + size] = [True] * size
        runs = groupby(zip(secret, text, strict=True), key=lambda each: each[0])
        return "".join("MASKED" if hide else "".join(c for _, c in run) for hide, run in runs)

    @cached_property
    def _traced(self) -> JobLineage:
        return trace(self._steps)

    @cached_property
    def _used(self) -> tuple[set[InputField], set[InputField]]:
        """The fields that may be shown, and the fields that hold them."""
        lineage = self._traced.lineage
        only_hashed = lineage.tracer.hashed.keys() - lineage.tracer.heap.reads.keys()
        used = lineage.used().keys() - only_hashed
        return used, {parent for field in used for parent in field.parents()}

    def _reads(self, field: InputField) -> bool:
        return not self._used[0].isdisjoint([field, *field.parents()])

    def _pruned(self, value: Any, abstract: Value) -> Any:
        """`value`, which `abstract` describes. What `abstract` does not describe is hidden."""
        if abstract and self._is_all_read(abstract):
            return value
        if not abstract or not isinstance(value, dict | tuple | list):
            fields = declared_fields(value) if abstract else None
            return (
                self._entries({f: getattr(value, f) for f in fields}, abstract)
                if fields
                else _HIDDEN
            )
        if isinstance(value, dict):
            return self._entries(value, abstract)
        if (fields := declared_fields(value)) and (
            named := self._entries(dict(zip(fields, value, strict=True)), abstract)
        ):
            return named
        is_pair = type(value) is tuple and len(value) == 2
        parts = (self._part(abstract, at, is_pair) for at in range(13))
        items = map(self._pruned, value, parts)
        return list(items) if isinstance(value, list) else tuple(items)

    def _entries(self, entries: dict[Any, Any], abstract: Value) -> dict[Any, Any]:
        parts = ((key, item, self._part(abstract, key, False)) for key, item in entries.items())
        pruned = (
            (key, self._pruned(item, part)) for key, item, part in parts if self._may_show(part)
        )
        return {key: item for key, item in pruned if item is not _HIDDEN}

    def _may_show(self, abstract: Value) -> bool:
        fields = (atom.field for atom in abstract if isinstance(atom, Ref))
        return all(self._reads(field) or field in self._used[1] for field in fields)

    def _find_is_all_read(self, abstract: Value) -> bool:
        holders = self._traced.lineage.tracer.heap.reachable(abstract)
        return all(self._reads(each.field) for each in holders if isinstance(each, Ref))

    def _find_part(self, abstract: Value, key: Any, is_pair: bool) -> Value:
        heap = self._traced.lineage.tracer.heap
        parts = []
        for holder in holders_in(abstract):
            parts += [heap.get(holder, key), heap.get(holder, Slot.ITEMS)]
            if isinstance(holder, Ref) and not (is_pair and self._is_never_pair(holder.field)):
                parts.append(
                    frozenset({Ref(InputField(holder.field.input, (*holder.field.path, key)))})
                )
        return union(parts)

    def _is_never_pair(self, field: InputField) -> bool:
        """Whether `field` is a record that is read by name, so the job must have made any pair."""
        # Only `records` can give a tuple, and a field policy does not trust the job's word for it.
        if field.path or (self.private and self._steps[field.input].op == "records"):
            return False
        own = (each.path[:1] for each in self._used[0] if each.input == field.input)
        return all(first and type(first[0]) is str for first in own)

    @cached_property
    def _stretches(self) -> set[str]:
        found = set()
        for text in self._credentials():
            spellings = [text] if isinstance(text, str) else [text.hex()]
            for spelling in map(str.lower, [*spellings, repr(text).lstrip("b")[1:-1]]):
                starts = range(max(len(spelling) - _STRETCH, 0) + 1)
                found |= {spelling[at : at + _STRETCH] for at in starts if len(spelling) > 2}
        return found

    def _credentials(self) -> Iterator[str | bytes]:
        held = [option for step in self._steps for option in step.options.items()]
        for node in tree.all_nodes(*(f for step in self._steps for f in step.functions)):
            if isinstance(node, tree.Captured | tree.Const):
                held.append((getattr(node, "name", ""), node.value))
        return (secret.text for name, value in held for secret in credentials.find(name, value))
