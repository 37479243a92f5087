"""A plan with its loops, each compiled on first use. Runs can share a program: it has no state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from exprser import tree
from exprser.policy import Policy

from ..codegen import rows
from ..formats.batch import Batch
from ..plan.stages import Plan
from ..shuffle import reduce
from ..shuffle.buffers import FoldLoop
from ..shuffle.merge import Window
from ..shuffle.pairs import Columns
from .summary import Tally


class Program:
    def __init__(self, plan: Plan, policy: Policy) -> None:
        self.plan = plan
        self._policy = policy
        self._stages: dict[tuple[int, bool], rows.StageLoop] = {}
        self._folds: dict[tuple[int, bool], FoldLoop] = {}

    @cached_property
    def calls_hosts(self) -> bool:
        roots = [function for step in self.plan.steps for function in step.functions if function]
        nodes = (node for function in tree.functions(*roots) for node in tree.walk(function.body))
        return any(type(node) is tree.Host for node in nodes)

    def stage_loop(self, stage: int, marks: bool) -> rows.StageLoop:
        key = stage, marks
        if key not in self._stages:
            planned = self.plan.stages[stage]
            self._stages[key] = rows.stage_loop(self.plan, planned, self._policy, marks)
        return self._stages[key]

    def fold_loop(self, number: int, merging: bool) -> FoldLoop | None:
        shuffle = self.plan.shuffles[number]
        if shuffle.fold and (number, merging) not in self._folds:
            loop = rows.fold_loop(shuffle, shuffle.fold, self._policy, merging)
            self._folds[number, merging] = loop
        return self._folds.get((number, merging))

    def reduce(self, number: int, windows: Iterable[Window], tally: Tally) -> Iterator[Batch]:
        """The records that shuffle `number` makes of these windows."""
        fold = self.fold_loop(number, self.plan.combined)
        return reduce.batches(self.plan, number, fold, windows, tally)

    def combine(self, number: int, windows: Iterable[Window]) -> Iterator[Columns]:
        """Fewer pairs that mean the same, for a shuffle that folds or makes distinct."""
        return reduce.combined(self.plan, number, self.fold_loop(number, True), windows)
