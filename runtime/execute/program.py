"""A plan with its code, each part compiled on first use. Runs can share a program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from exprser.library.shapes import ANY
from exprser.policy import Policy

from ..codegen import rows
from ..formats import InputFormat
from ..formats.batch import Batch
from ..formats.columns.pacer import Pacer
from ..job.settings import Handling
from ..plan.lowering import Lowering, lowering
from ..plan.stages import Plan, Source
from ..shuffle import reduce
from ..shuffle.merge import Window
from ..shuffle.pairs import KeysValues
from ..shuffle.tables import FoldLoop
from .summary import Tally

if TYPE_CHECKING:
    from ..codegen.columns.stage import ColumnStage


class Program:
    def __init__(self, plan: Plan, policy: Policy) -> None:
        self.plan = plan
        self._policy = policy
        self._stages: dict[tuple[int, bool], rows.StageLoop] = {}
        self._folds: dict[tuple[int, bool], FoldLoop] = {}
        self._column_stages: dict[int, ColumnStage] = {}
        self._later_loops: dict[int, rows.StageLoop] = {}
        self._pacers: dict[int, Pacer] = {}

    def stage_loop(self, stage: int, marks: bool) -> rows.StageLoop:
        key = stage, marks
        if key not in self._stages:
            planned = self.plan.stages[stage]
            self._stages[key] = rows.stage_loop(self.plan, planned, self._policy, marks)
        return self._stages[key]

    @cached_property
    def _lowerings(self) -> list[Lowering]:
        return [lowering(self.plan, stage) for stage in self.plan.stages]

    def pacer(self, stage: int, handling: Handling) -> Pacer | None:
        """What chooses between columns and rows; None if the stage must run in rows."""
        if not (handling.columnar and self._lowerings[stage].uses_columns):
            return None
        return self._pacers.setdefault(stage, Pacer(handling.buffer))

    def input_format(self, stage: int, handling: Handling) -> InputFormat:
        """How to read a stage's input, for `run_task`: in columns, wherever that pays."""
        source = self.plan.stages[stage].source
        assert isinstance(source, Source)
        return source.format._replace(pacer=self.pacer(stage, handling))

    def column_stage(self, stage: int) -> ColumnStage:
        from ..codegen.columns.stage import ColumnStage

        if stage not in self._column_stages:
            planned, handover = self.plan.stages[stage], self._lowerings[stage].handover
            self._column_stages[stage] = ColumnStage(planned, self._policy, handover)
        return self._column_stages[stage]

    def later_loop(self, stage: int) -> rows.StageLoop:
        """The loop over the steps that follow those which run in columns."""
        if stage not in self._later_loops:
            handover = self._lowerings[stage].handover
            assert handover
            rest = self.plan.stages[stage]._replace(flow=[handover], shape=ANY)
            self._later_loops[stage] = rows.stage_loop(self.plan, rest, self._policy, marks=True)
        return self._later_loops[stage]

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

    def combine(self, number: int, windows: Iterable[Window]) -> Iterator[KeysValues]:
        """Fewer pairs that mean the same, for a shuffle that folds or makes distinct."""
        return reduce.combined(self.plan, number, self.fold_loop(number, True), windows)
