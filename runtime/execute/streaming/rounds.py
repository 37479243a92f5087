"""A plan as rounds of map, sort and reduce. The command line calls a round a stage.

A shuffle belongs to the first round by which all its pairs exist. Whatever is bound for a later
round, or is already a result, passes through the rounds in between.
"""

from __future__ import annotations

from ...plan.stages import Plan, Source


class Rounds:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.of = [1] * len(plan.shuffles)
        """Each shuffle's round, counting from 1."""
        self.inputs: dict[str, int] = {}
        """The stage that reads each input."""
        self.readers: dict[int, int] = {}
        """The stage that reads each shuffle."""
        for position, stage in enumerate(plan.stages):
            if isinstance(stage.source, Source):
                self.inputs[stage.source.name] = position
                continue
            self.readers[stage.source] = position
            for lane in stage.lanes:
                if lane.shuffle is not None:
                    self.of[lane.shuffle] = max(self.of[lane.shuffle], self.of[stage.source] + 1)
        self.count = max(self.of, default=1)

    def shuffles(self, round_: int) -> list[int]:
        return [number for number, its in enumerate(self.of) if its == round_]

    def needs_one_reducer(self, round_: int) -> bool:
        """Whether sharing the round's keys out by their hash could change a result.

        Besides a sort or a total, that holds of whatever decides which records `take` gives,
        which of those that tie in `top`, or how `zip_with_index` numbers them.
        """
        shuffles = self._plan.shuffles
        return any(
            shuffles[number].single or shuffles[number].kind == "sort" or self._is_cut(number)
            for number in self.shuffles(round_)
        )

    def _is_cut(self, number: int) -> bool:
        """Whether the order of a shuffle's records decides what a later step keeps."""
        shuffles, ordering = self._plan.shuffles, set()
        for later in reversed(range(number, len(shuffles))):
            lanes = self._plan.stages[self.readers[later]].lanes
            feeds = any(lane.shuffle in ordering for lane in lanes)
            if later == number:
                return feeds
            if shuffles[later].kind == "sort" and (feeds or shuffles[later].single):
                ordering.add(later)
        return False
