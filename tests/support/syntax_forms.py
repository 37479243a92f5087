"""Random lambdas that use every form of expression, and random ways of laying them out.

They need not make sense. `Traced` values stand for their names and allow everything, so two
lambdas can be compared by all that they do, in order, whichever way their conditions go.
"""

import random
import re
import zlib
from types import GeneratorType

NAMES = ["a", "b", "c", "free", "G"]
CONSTANTS = ["0", "1", "-1", "300", "2.5", "-0.0", "''", "'s'", "b'x'", "None", "True", "False"]
CONSTANTS += ["()", "(1, 'x')", "1 + 2j"]
COMPARISONS = ["<", "==", "!=", ">=", "in", "not in"]
LOGIC = ["# and #", "# or #", "# and # and #", "# or # or #", "not #", "# if # else #"]
LOGIC += ["# ? #", "# ? # ? #", "# is None", "# is not None"]
OTHERS = [
    *["# + #", "# * #", "# // #", "# % #", "# & #", "-#", "+#", "~#", "#.name", "(w := #)"],
    *["#[#]", "#[#:]", "#[#:#]", "#[::#]", "#[1:2]", "#[#, :#]"],
    *["G(#)", "G(#, #)", "G(#, k=#)", "#.m(#)", "#.m(k=#, j=#)", "G(*#)", "G(#, *#, k=#)"],
    *["G(#, **#)", "math.m(#)", "G(#, key=lambda p: #)", "G(lambda: #)"],
    *["(#,)", "(#, #)", "[#, #]", "[]", "[1, 2, 3]", "{#, #}", "{3, 2, 1}", "[*#, #]", "(#, *#)"],
    *["{#: #}", "{'k': #, 'j': #}", "{**#, 'k': #}", "# in {1, 2}", "# in [#, #]"],
    *['f"{a}-{b!r:>{c}}"', 'f"<{a if b else c}"', 'f"{a or b:5}"', "'%s, %5r' % (#, #)"],
    *["[# @]", "{# @}", "{#: # @}", "G(# @)", "any(# @)", "all(# @)", "tuple(# @)", "list(# @)"],
]


def expression(rng, depth, names=NAMES, walrus=True):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(CONSTANTS if rng.random() < 0.2 else names)
    form = rng.choice(LOGIC if rng.random() < 0.45 else OTHERS)
    if ":=" in form and not walrus:
        return rng.choice(names)
    loops = ""
    if "@" in form:
        for _ in range(rng.choice([1, 1, 1, 2])):
            source = expression(rng, depth - 1, names, walrus=False)
            target = rng.choice(["v", "v", "u", "a", "v, u", "v, (t, *u)", "_, _"])
            names = [*names, *re.findall(r"\w", target)]
            loops += f" for {target} in " + rng.choice(["({})"] * 5 + ["[({})]"]).format(source)
            for _ in range(rng.choice([0, 0, 1, 1, 2])):
                loops += f" if ({expression(rng, depth - 1, names, walrus)})"
    if "lambda p" in form:
        names = [*names, "p"]

    def fill(hole):
        if hole[0] == "#":
            return f"({expression(rng, depth - 1, names, walrus)})"
        return loops if hole[0] == "@" else rng.choice(COMPARISONS)

    return re.sub("[#?@]", fill, form)


def random_lambda(seed):
    """A lambda's text. Every other one is spread over many lines."""
    rng = random.Random(seed)
    body = expression(rng, rng.choice([2, 3, 3, 4]))
    if seed % 2:
        body = re.sub("[()]", lambda match: match[0] + "\n" * (rng.random() < 0.4), body)
    return f"lambda a, b, c: ({body})"


def in_closure(text):
    """A module whose `make(free)` gives the lambda."""
    return f"import math\ndef make(free): return ({text})"


class Traced:
    """A value named for how it was made. Its truth depends on that name and on a seed."""

    def __init__(self, name, seed, log):
        vars(self).update(label=str(zlib.crc32(name.encode())), seed=seed, log=log)

    def derive(self, *how):
        self.log.append(name := show((self, *how)))
        return Traced(name, self.seed, self.log)

    def __bool__(self):
        return bool(zlib.crc32(f"{self.seed} {self.label}".encode()) >> 7 & 1)

    def __hash__(self):
        return int(self.label)

    def __repr__(self):
        return self.label

    def __format__(self, spec):
        return self.derive("format", spec).label[-2:]  # it may be used as a width

    def __iter__(self):
        return iter([self.derive("first"), self.derive("second")])

    def __getattr__(self, name):
        return (lambda: ["z"]) if name == "keys" else self.derive(name)

    def __call__(self, *args, **keywords):
        return self.derive("call", args, keywords)


for _name in [
    *["add", "radd", "mul", "rmul", "floordiv", "rfloordiv", "mod", "rmod", "and", "rand"],
    *["neg", "pos", "invert", "lt", "gt", "le", "ge", "eq", "ne", "contains", "getitem"],
]:
    setattr(Traced, f"__{_name}__", lambda self, *args, name=_name: self.derive(name, args))


def show(value):
    if isinstance(value, Traced):
        return value.label
    if callable(value):
        return show(value(*[1] * value.__code__.co_argcount))
    if isinstance(value, dict):
        return f"dict{show([*value.items()])}"
    if isinstance(value, set):
        return f"set{sorted(map(show, value))}"
    if isinstance(value, slice):
        return f"slice{show((value.start, value.stop, value.step))}"
    if isinstance(value, list | tuple | GeneratorType):
        return f"{type(value).__name__}{[*map(show, value)]}"
    return repr(value)


def behaviour(module, seed):
    """All that the lambda of a compiled `in_closure` module does with traced values."""
    log = []
    a, b, c, free, g, math = (Traced(name, seed, log) for name in [*NAMES, "math"])
    scope = {}
    exec(module, scope)
    scope.update(G=g, math=math)
    try:
        outcome = show(scope["make"](free)(a, b, c))
    except Exception as error:
        outcome = type(error)
    return outcome, [re.sub("0x[0-9a-f]+", "", entry) for entry in log]
