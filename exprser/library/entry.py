"""The record that describes one library function or method.

Validation, analysis, the compiler, review and the reference page all derive from it.

Costs are counted in *elements* (a character, a byte, an item of a container at any depth) and
*steps* (about 50 ns of work).
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, Flag, auto
from typing import Any, NamedTuple

from .shapes import ANY, Shape

BULK = 1 / 16
"""Steps per element for work at the speed of copying or scanning text."""

MAX_REPEATS = 32
"""How many times over an iterator may give its input before its items are weighed."""


class Reads(Enum):
    """How much of an argument a call may look at."""

    PEEK = "peek"
    """A fixed amount. The result may be, or hold, any part of it (`len`, `dict.get`, `next`)."""
    SPINE = "spine"
    """Its top level; the items pass through unread (`list`, `zip`, `any`)."""
    DEEP = "deep"
    """All of it, by comparing, hashing, printing or flattening."""


class Feed(Enum):
    """What a callback is called with."""

    ITEMS = "items"
    """One item of each argument named in `over` (`map`, `filter`, `key=`)."""
    FOLD = "fold"
    """Its own last result, and one item (`reduce`, `accumulate`)."""
    PARTS = "parts"
    """Values of unknown shape, made of those in `over` (`starmap`, `sub`, `max(a, b, key=)`)."""
    RIVALS = "rivals"
    """The values in two results of this very call, whenever those are compared (`cmp_to_key`)."""


class Use(Enum):
    """What becomes of a callback's result."""

    TEST = "test"
    """Only its truth is used."""
    READ = "read"
    """It is read deeply: compared, hashed or joined."""
    EMIT = "emit"
    """It passes unread into the result: as its items, or, for `reduce`, as the result itself."""


class Callback(NamedTuple):
    over: tuple[str, ...]
    feed: Feed
    use: Use
    arity: int | None = 1
    """How many arguments it gets; None when the call decides (`map`, `starmap`)."""
    or_data: bool = False
    """The parameter also takes data, as `re.sub` takes a template."""
    outlives: bool = False
    """The result keeps the callback and may call it at any time, with no budget."""

    def arity_in(self, params: "Sequence[Param]") -> int | None:
        """How many arguments it gets in a call that fills `params`, with no `*`."""
        if self.arity is None and self.feed is Feed.ITEMS:
            return sum(param.name in self.over for param in params)
        return self.arity


class Trait(Flag):
    """Facts that only a few entries have. Passes test these, and never an entry's name."""

    NONE = 0
    PICKS = auto()
    """The result is an item of the first argument, or a later argument that is only peeked at."""
    LENGTH = auto()
    """The result is the argument's length."""
    COUNTS = auto()
    """The result is a range, with no more items than its first two arguments add up to."""
    COMPARES = auto()
    """It compares its arguments, or one argument's items, and returns one of them."""
    LARGEST = auto()
    """With COMPARES: the one that it returns is the largest."""
    STREAMS = auto()
    """It lets go of each item of an iterator before it takes the next."""
    COPIES = auto()
    """Given a dict or a set, it copies only the top level, since those keep their hashes."""
    SUMS = auto()
    """Given one argument, it adds up the items."""
    DETACHES = auto()
    """Nothing in the result that can be changed is shared with an argument."""
    CURRIED = auto()
    """Python spells the call `f(a)(b)`."""
    PRINTS = auto()
    """It reads its argument without iterating over it, so a range counts as small."""
    FLATTENS = auto()
    """It iterates over each item of its iterable."""
    ARBITRARY = auto()
    """It takes out whichever item comes first in a set's order."""
    EXPANDS = auto()
    """The result may be small and yet give any number of items, as a network does."""
    NESTS = auto()
    """The result holds iterators, or a callback that it calls later."""
    HASHES = auto()
    """The result is a hash object."""
    FILLS = auto()
    """Looking up a missing key adds the key to the result."""
    UNION = auto()
    """For a set `a`, the call with `a` and `b` gives `{*a, *b}`."""
    DECIMAL = auto()
    """It may compute with Decimals, so its caller runs in the default context."""
    APPENDS = auto()
    """A mutator that only adds items at the end."""
    ADDS = auto()
    """A mutator that only adds members to a set."""
    SETS_KEY = auto()
    """A mutator that changes only the key or element that it is given."""
    SETS_KEYS = auto()
    """A mutator that changes only the keys or elements that its argument holds."""


class Passes(Enum):
    """How values pass unread through a call. Lineage follows fields by these rules."""

    SIZE = auto()
    """It looks only at how many items there are (`len`, `bool`)."""
    SAME_TEXT = auto()
    """Without arguments, it leaves text as identifying as it was (`strip`, `lower`)."""
    HASHES = auto()
    """It makes a pseudonym."""
    ITEMS = auto()
    """It gives the same items in another collection (`list`, `reversed`)."""
    SELECTS = auto()
    """It gives the items that a callback accepts."""
    ORDERS = auto()
    """It gives the items, sorted."""
    PICKS = auto()
    """With a key, it gives one of the items (`min`). Without one, as `AGGREGATES`."""
    AGGREGATES = auto()
    """It reads everything, and makes one value of a collection."""
    # Each of the rest acts as the builtin, or the method of dict or list, that it is named for.
    NEXT = auto()
    MAPS = auto()
    ZIPS = auto()
    ENUMERATES = auto()
    KEYS = auto()
    VALUES = auto()
    ENTRIES = auto()
    GETS = auto()
    SETS_DEFAULT = auto()
    POPS = auto()
    APPENDS = auto()
    EXTENDS = auto()
    SORTS = auto()


class Param(NamedTuple):
    name: str
    reads: Reads = Reads.DEEP
    callback: Callback | None = None
    """Set when the argument may be a `Lambda`. Any other argument here is never called."""
    positional: bool = True
    keyword: bool = True
    variadic: bool = False
    """Takes all remaining positional arguments or, if not `positional`, all other keywords."""
    required: bool = True


class Known(NamedTuple):
    """What is known of an argument when a call is compiled."""

    shape: Shape = ANY
    constant: bool = False
    value: Any = None


class Demand(NamedTuple):
    """What a call is about to take, beyond reading its arguments."""

    elements: float
    """An upper bound on the elements in its result."""
    width: int = 1
    """Bytes per element: 1 for text, 8 for containers."""
    steps: float = 0
    """Work on top of writing those elements."""


NOTHING = Demand(0)


class Cost(NamedTuple):
    """A call's cost rule. Without `predict` or `endless`, it is linear in what it reads."""

    steps: float = 1
    """The fixed work of one call."""
    rate: float = 1
    """Steps per element read."""
    growth: float = 1
    """The result has at most this many elements per element of the arguments; 0 if it is small."""
    predict: Callable[..., Demand] | None = None
    """Takes the call's arguments and runs before it. It must be cheap, must not consume
    iterators, and gives `NOTHING` for arguments that the call will reject."""
    settle: Callable[[Mapping[str, Known]], float | None] | None = None
    """Given the arguments by parameter name, a `growth` that makes `predict` needless, or None."""
    safe: tuple[type, ...] = ()
    """`predict` is needless for a call with one argument, of exactly one of these types."""
    quick: tuple[str, type, int] | None = None
    """It is also needless if this parameter is an int this small, or a str this short."""
    gather: tuple[str, ...] = ()
    """Parameters whose iterators are made into lists first, so that `predict` can see them."""
    covers: Callable[..., float] | None = None
    """For a search from a given place: how many elements it looked at. Takes the result, or None
    after an error, and then the arguments."""
    endless: bool = False
    """The result is an iterator that can outgrow the arguments; each item is charged."""
    few: Callable[..., float] | None = None
    """If `endless`: the slots in all of its items together, or infinity if that is unknown or
    it gives anything more than `MAX_REPEATS` times. Takes arguments that the call has accepted."""
    heaviest: Callable[..., int] | None = None
    """If `endless`: the most that any one item weighs, or 0 if each must be looked at."""
    polynomial: Callable[[Any, bool], bool] | None = None
    """Whether time can grow faster than the input, so that only a deadline bounds it. Takes the
    receiver, which is a constant, and whether the call is repeated from place to place."""
    scans: tuple[str, str] = ("self", "start")
    """For `covers`: the parameter that is searched, and the one that says from where."""


class Entry(NamedTuple):
    name: str
    """As on the wire: `len`, `math.sqrt`, `str.zfill`, `datetime.datetime.strptime`."""
    group: str
    original: Any
    """The object in Python's own library; capture and method guards match it by identity."""
    run: Callable[..., Any]
    """What is called: `original`, or a wrapper that keeps ambient state out. A method's `run` is
    unbound, and refuses a receiver of another class."""
    owner: type | None
    """The receiver's type if this is a method; the receiver is then the first parameter."""
    params: tuple[Param, ...]
    returns: Callable[[Sequence[Shape]], Shape]
    """The result's shape, from those of the positional arguments. A `Lambda`'s is its result's.
    It gets an empty sequence when `*` hides the positions."""
    cost: Cost
    examples: tuple[tuple[str, Any], ...]
    lazy: bool = False
    """The result is an iterator."""
    mutates: bool = False
    """Changes its first argument."""
    fresh: bool = False
    """The result is a new list, set or dict that nothing else holds."""
    direct: bool = False
    """`original` may stand in for `run` wherever `settle` or `safe` makes `predict` needless."""
    accepts: Callable[[type], bool] | None = None
    """For a method that each record class has its own copy of: does this class have it?"""
    since: tuple[int, int] | None = None
    """The first Python that has it. On an older one, `run` raises AttributeError."""
    kernel: str | None = None
    """The name of the runtime's kernel that computes it for a whole column of arguments."""
    traits: Trait = Trait.NONE
    passes: Passes | None = None
    """Without a rule, lineage takes it to read all of its arguments, which is always safe."""
    operator: str = ""
    """The binary operator that a call with two arguments spells."""
    iterates: tuple[str, ...] = ()
    """Parameters for which any sized iterable does as well as a list."""
    checked: tuple[str, ...] = ()
    """Parameters that name code for Python to look up, such as a codec. `run` checks them."""
    foresee: Callable[[Mapping[str, Known]], object] | None = None
    """Given the arguments by parameter name, raises the ExprserError that `run` is sure to raise,
    so that capture can refuse the call."""

    def is_checked(self, arguments: Mapping[str, Known]) -> bool:
        """Whether a call with these arguments, by parameter name, must not skip `run`."""
        if arguments.keys().isdisjoint(self.checked):
            return False
        return not self.cost.settle or self.cost.settle(arguments) is None
