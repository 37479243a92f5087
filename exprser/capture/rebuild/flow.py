"""Instructions as a graph of what runs after what.

The compiler lays one expression out in many ways: it threads a jump only within a line, copies
short tails, and leaves traces of dead branches in its tables. None of that is in the graph, where
every jump is threaded and a loop's back edge is a leaf. Steps share a `key` exactly when all that
follows them is the same, so equal keys mean equal behaviour (given that asking a value for its
truth twice is the same as asking once, which the compiler assumes too).
"""

from __future__ import annotations

from collections.abc import Hashable
from types import CodeType

from ..confirm import identity, signature
from .dialects import Dialect
from .instructions import Instruction, Unreadable, read

INVERSES = {"is": "is not", "is not": "is", "in": "not in", "not in": "in"}


class FlowStep:
    """An instruction and where it leads.

    A `BRANCH` leaves the value it tests on the stack, and goes to `next` if that is true and to
    `other` if not; so does a `LINK` go to `other`, with its result. A `FOR` has its body in
    `other`. `RETURN`, and `AGAIN` at the end of a loop's body, lead nowhere.
    """

    __slots__ = ("arg", "depth", "gives", "key", "next", "op", "other", "rank", "takes")
    next: FlowStep
    other: FlowStep
    key: int

    def __init__(self, instruction: Instruction, depth: int, rank: int) -> None:
        self.op, self.arg, self.takes, self.gives, _ = instruction
        self.depth = depth
        """The height of the stack before this step."""
        self.rank = rank
        """Less than that of every step it leads to."""

    def knowing(self, truth: bool) -> FlowStep:
        """Where this leads when the truth of the value on top is known."""
        step = self
        while step.op == "BRANCH":
            step = step.next if truth else step.other
        return step

    def past_pops(self) -> FlowStep:
        step = self
        while step.op == "POP":
            step = step.next
        return step

    @property
    def only_tests(self) -> bool:
        """Whether this is a branch whose value is of no further use."""
        return self.op == "BRANCH" and self.next.op == self.other.op == "POP"


_BRANCH = Instruction("BRANCH", None, 1, 1)
_POP = Instruction("POP", None, 1, 0)


class Flows:
    """The graphs of some code objects, with keys that can be compared among them."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._keys: dict[Hashable, int] = {}
        self._starts: dict[int, tuple[CodeType, FlowStep]] = {}
        self._rank = 0

    def same(self, a: CodeType, b: CodeType) -> bool:
        """Whether `a` and `b` run the same instructions, however they are laid out."""
        return self._code_key(a) == self._code_key(b)

    def start(self, code: CodeType) -> FlowStep:
        """The first step of `code`."""
        # By id, since `==` on code overlooks the types of some constants; held, so the id stays.
        if id(code) not in self._starts:
            self._starts[id(code)] = code, self._build(read(code, self._dialect))
        return self._starts[id(code)][1]

    def _code_key(self, code: CodeType) -> Hashable:
        return signature(code), self.start(code).key

    def _build(self, instructions: list[Instruction]) -> FlowStep:
        depths = _depths(instructions)
        steps: dict[int, FlowStep] = {}
        # Of the loops that are open, no two have their iterators at one height.
        loop_ends = {
            at: self._step(Instruction("AGAIN", depth, 0, 0), depth)
            for at, depth in depths.items()
            if instructions[at].op == "FOR"
        }

        def jump(origin: int, target: int) -> FlowStep:
            if target > origin:
                return steps[target]
            if target not in loop_ends:
                raise Unreadable
            return loop_ends[target]

        for at in sorted(depths, reverse=True):
            instruction, depth = instructions[at], depths[at]
            if instruction.op == "RETURN":
                steps[at] = self._step(instruction, depth)
            elif instruction.target is None:
                steps[at] = self._prepend(instruction, depth, steps[at + 1])
            elif instruction.op == "JUMP":
                steps[at] = jump(at, instruction.target)
            elif instruction.op == "FOR":
                steps[at] = self._step(instruction, depth, steps[instruction.target], steps[at + 1])
            else:
                ways = [steps[at + 1], jump(at, instruction.target)]
                true, false = ways[::-1] if instruction.arg else ways
                true, false = self._step(_POP, depth, true), self._step(_POP, depth, false)
                steps[at] = self._step(_BRANCH, depth, true, false)
        return steps[0]

    def _prepend(self, instruction: Instruction, depth: int, rest: FlowStep) -> FlowStep:
        """`instruction` and then `rest`, in the one form that is kept of those that mean that."""
        match instruction.op:
            case "CONST":
                rest = rest.knowing(bool(instruction.arg))
                if rest.op == "POP":
                    return rest.next
            case "NOT" if rest.only_tests:
                return self._step(_BRANCH, depth, rest.other, rest.next)
            case "NOT" if rest.op == "NOT" and rest.next.op == "NOT":
                return rest.next
            case "COPY" if instruction.arg == 1 and rest.only_tests:
                true, false = rest.next.next.knowing(True), rest.other.next.knowing(False)
                return self._step(_BRANCH, depth, true, false)
            case "STORE" if (later := rest.past_pops()).op == "STORE":
                if later.arg == instruction.arg:
                    return self._step(_POP, depth, rest)
            case "SWAP" if stores := _stores(rest, instruction.arg):
                rest = stores[-1].next
                swapped = [stores[0], *stores[-2:0:-1], stores[-1]]
                for store, place in zip(swapped, reversed(stores), strict=True):
                    rest = self._step(Instruction("STORE", store.arg, 1, 0), place.depth, rest)
                return rest
            case "LINK":
                return self._link(instruction, depth, rest)
        return self._step(instruction, depth, rest)

    def _link(self, link: Instruction, depth: int, branch: FlowStep) -> FlowStep:
        """A chain's inner comparison, together with its test and the tidying after a failure."""
        if branch.op != "BRANCH" or branch.next.op != "POP":
            raise Unreadable
        tidy = branch.other
        if (tidy.op, tidy.arg) not in (("POP", None), ("SWAP", 2)) or tidy.next.op != "POP":
            raise Unreadable
        failed = tidy.next if tidy.op == "POP" else tidy.next.next.knowing(False)
        return self._step(link._replace(gives=1), depth, branch.next.next, failed)

    def _step(self, instruction: Instruction, depth: int, *ways: FlowStep) -> FlowStep:
        self._rank -= 1
        step = FlowStep(instruction, depth, self._rank)
        for name, way in zip(("next", "other"), ways, strict=False):
            setattr(step, name, way)
        op, arg = step.op, step.arg
        after = [way.key for way in ways]
        if op == "FUNCTION":
            arg = self._code_key(arg[0]), arg[1]
        elif op == "COMPARE" and arg in INVERSES:
            arg, after = self._uninverted(arg, step.next)
        else:
            arg = identity(arg)
        step.key = self._key(op, arg, step.takes, step.gives, *after)
        return step

    def _uninverted(self, symbol: str, rest: FlowStep) -> tuple[str, list[int]]:
        """One key for `not a in b` and `a not in b`, which the compiler only sometimes equates."""
        while rest.op == "NOT":
            symbol, rest = INVERSES[symbol], rest.next
        if "not" in symbol and rest.only_tests:
            swapped = self._step(_BRANCH, rest.depth, rest.other, rest.next)
            return INVERSES[symbol], [swapped.key]
        return symbol, [rest.key]

    def _key(self, *parts: Hashable) -> int:
        return self._keys.setdefault(parts, len(self._keys))


def _stores(step: FlowStep, count: int) -> list[FlowStep]:
    """The next `count` steps if each stores to another variable, so that their order is free."""
    stores: dict[object, FlowStep] = {}
    while len(stores) < count:
        if step.op != "STORE" or step.arg in stores:
            return []
        stores[step.arg] = step
        step = step.next
    return [*stores.values()]


def _depths(instructions: list[Instruction]) -> dict[int, int]:
    """The height of the stack before each instruction that can run."""
    depths = {0: 0}
    for at, (op, _, takes, gives, target) in enumerate(instructions):
        if at not in depths:
            continue
        if op == "UNKNOWN":
            raise Unreadable
        if op not in ("JUMP", "RETURN"):
            depths[at + 1] = depths[at] - takes + gives
        if target is not None and target > at:
            depths[target] = depths[at] - takes
    return depths
