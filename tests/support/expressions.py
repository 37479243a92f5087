"""Random lambdas and helpers, as text, with arguments, and what CPython makes of such text.

Everything takes a `random.Random`, so Hypothesis (`st.randoms()`) or a plain seed can drive it.
Expressions are typed, so that most give a value, with a few wrong types so that some raise.
"""

import collections
import functools
import itertools
import linecache
import math
import operator
import textwrap
import warnings

import exprser

_numbers = itertools.count()

PARAMS = "n, x, s, xs, ws, d, v"
SCOPE = {
    "collections": collections,
    "functools": functools,
    "itertools": itertools,
    "math": math,
    "operator": operator,
    "exprser": exprser,
}

# Each form is a template. <int> is an expression of that type, <int:a> one that may use the new
# variable $a, and $a=int declares that variable's type.
FORMS = {
    "int": [
        "(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> // <int>)",
        "(<int> % <int>)", "(<int> ** 2)", "(2 ** (<int> % 9))", "(<int> << (<int> % 5))",
        "(<int> >> 1)", "(<int> & <int>)", "(<int> | <int>)", "(<int> ^ <int>)", "(-<int>)",
        "(~<int>)", "len(<str>)", "len(<ints>)", "len(<dict>)", "sum(<ints>)", "abs(<int>)",
        "max(<ints>, default=<int>)", "min(<int>, <int>)", "<ints>[<int>]", "<ints>[0]",
        "<dict>[<str>]", "<dict>.get(<str>, <int>)", "int(<float>)", "int(<str>)",
        "<str>.count(<str>)", "<str>.find(<str>)", "<ints>.count(<int>)", "round(<float>)",
        "$a=int sum(<int:a> for $a in <ints>)", "$a=int sum(1 for $a in <ints> if <bool:a>)",
        "$a=int $b=int functools.reduce(lambda $a, $b: <int:ab>, <ints>, <int>)",
        "$a=int max(<ints>, key=lambda $a: <int:a>)", "$a=int next((<int:a> for $a in <ints>), 0)",
        "exprser.attempt(lambda: <int:>, <int>)", "math.floor(<float>)", "(<int>, <any>)[0]",
        "divmod(<int>, <int>)[1]", "max(*<ints>, <int>, 0)",
    ],
    "float": [
        "(<float> + <float>)", "(<float> * <int>)", "(<int> / <int>)", "(<float> - <int>)",
        "(<float> // <float>)", "(<float> % <int>)", "(<float> ** 2)", "float(<int>)",
        "math.sqrt(<float>)", "round(<float>, 1)", "(-<float>)", "(<float> / <float>)",
    ],
    "str": [
        "(<str> + <str>)", "(<str> * 2)", "(<str> * (<int> % 4))", "<str>.lower()",
        "<str>.upper()", "<str>.strip()", "<str>.replace(<str>, <str>)", "<str>[<int>:]",
        "<str>[::-1]", "<str>[:<int>:2]", "<str>[0]", "<str>.join(<strs>)", "'-'.join(<strs>)",
        "str(<int>)", "repr(<ints>)", "<strs>[-1]", "<str>.zfill(<int> % 7)",
        "('%s:%5d' % (<str>, <int>))", "('%.2f' % <float>)", "'{}={:>4}'.format(<str>, <int>)",
        "'{1}{0!r}{1}'.format(<str>, <int>)", "format(<float>, '.3f')", 'f"{n}<{s!r:>6}"',
        'f"{x:.{abs(n) % 4}f}|{v}"', 'f"{xs}{n + 1:03d}"', "<str>.partition(<str>)[2]",
        "$a=str ''.join(<str:a> for $a in <strs>)", "max(<strs>, key=len)",
    ],
    "bool": [
        "(<int> < <int>)", "(<int> <= <int> < <int>)", "(<int> == <int> != <float>)",
        "(<str> == <str>)", "(<str> in <str>)", "(<int> in <ints>)", "(<str> not in <dict>)",
        "(<int> in (1, 2, 3))", "(<str> in {'a', 'b'})", "(not <any>)", "(<any> is None)",
        "(<any> is not None)", "(<bool> and <bool> or <bool>)", "<str>.startswith(<str>)",
        "<str>.isdigit()", "isinstance(<any>, (int, str))", "$a=int any(<bool:a> for $a in <ints>)",
        "$a=str all(<bool:a> for $a in <strs>)", "(<ints> == <ints>)", "(<int> in range(<int> % 9))",
    ],
    "ints": [
        "[<int>, <int>]", "[*<ints>, <int>]", "(<ints> + <ints>)", "(<ints> * 2)", "<ints>[1:]",
        "([<int>] * (<int> % 4))", "sorted(<ints>)", "sorted(<ints>, reverse=<bool>)",
        "list(range(<int> % 6))", "list(<dict>.values())", "list(map(len, <strs>))",
        "$a=int [<int:a> for $a in <ints>]", "$a=int [$a for $a in <ints> if <bool:a>]",
        "$a=int $b=int [<int:ab> for $a in <ints> for $b in <ints:a> if <bool:ab>]",
        "$a=int $b=str [<int:ab> for $a, $b in enumerate(<strs>)]",
        "$a=int $b=ints [<int:ab> for $a, *$b in [<ints>, [1, 2]]]",
        "$a=int list(map(lambda $a: <int:a>, <ints>))", "$a=int sorted({<int:a> for $a in <ints>})",
        "$a=int list(filter(lambda $a: <bool:a>, <ints>))",
        "$a=int sorted(<ints>, key=lambda $a: <int:a>)", "sorted({*<ints>, <int>})",
        "$a=int [<int:a> for $a in range(len(<ints>))]",
        "$a=ints $b=int functools.reduce(lambda $a, $b: $a + [<int:b>], <ints>, <ints>)",
        "$a=ints $b=int functools.reduce(lambda $a, $b: [*$a, $b] if <bool:ab> else $a, <ints>, [])",
        "$a=int $b=int $c=int [sum($c) for $c in [(<int:ab> for $b in xs) for $a in <ints>]]",
        "list(itertools.accumulate(<ints>, operator.add))", "list(itertools.chain(<ints>, <ints>))",
    ],
    "strs": [
        "<str>.split()", "<str>.split(',')", "[<str>, *<strs>]", "sorted(<dict>)", "list(<str>)",
        "$a=str [<str:a> for $a in <strs> if <bool:a>]", "list(map(str.upper, <strs>))",
        "$a=str $b=int [<str:ab> for $a, $b in <dict>.items()]", "<strs>[:2]",
    ],
    "dict": [
        "{<str>: <int>, 'k': <int>}", "{**<dict>, <str>: <int>}", "(<dict> | <dict>)",
        "dict(zip(<strs>, <ints>))", "$a=str {$a: <int:a> for $a in <strs>}",
        "dict(collections.Counter(<strs>))", "dict(<dict>, z=<int>)",
        "$a=dict $b=str functools.reduce(lambda $a, $b: {**$a, $b: $a.get($b, 0) + 1}, <strs>, <dict>)",
    ],
}  # fmt: skip
LITERALS = {
    "int": ["0", "1", "2", "3", "(-1)", "7", "100"],
    "float": ["0.5", "2.0", "(-0.0)", "1e3"],
    "str": ["''", "'a'", "'b c'", "'12'", "','", "'É'"],
    "bool": ["True", "False"],
    "ints": ["[]", "[3, 1, 2]"],
    "strs": ["['a', 'b']"],
    "dict": ["{}", "{'a': 1}"],
}
VARIABLES = {"n": "int", "x": "float", "s": "str", "xs": "ints", "ws": "strs", "d": "dict"}


class _Writer:
    def __init__(self, random):
        self.random = random
        self.names = (f"t{n}" for n in itertools.count())

    def expression(self, kind, scope, depth, walrus=True):
        random = self.random
        if kind == "any" or random.random() < 0.02:
            if random.random() < 0.3:
                return "v"
            return f"({self.expression(random.choice(list(FORMS)), scope, depth, walrus)})"
        if depth <= 0 or random.random() < 0.1:
            named = [name for name, has in scope.items() if has == kind]
            return random.choice(named * 4 + named[-1:] * 6 + LITERALS[kind])
        form, roll = random.choice(FORMS[kind]), random.random()
        if roll < 0.08:
            form = f"(<{kind}> if <bool> else <{kind}>)"
        elif roll < 0.14:
            form = f"(<{kind}> {random.choice(['and', 'or'])} <{kind}>)"
        elif roll < 0.19 and walrus:
            known = [name for name, has in scope.items() if has == kind and name in VARIABLES]
            name = random.choice([*known, next(self.names)])
            text = f"({name} := {self.expression(kind, scope, depth - 1)})"
            scope[name] = kind
            return text
        return self.fill(form, scope, depth - 1, walrus)

    def fill(self, form, scope, depth, walrus=True):
        declared = {}
        while form[0] == "$" and form[2] == "=":
            declaration, form = form.split(" ", 1)
            declared[declaration[1]] = (next(self.names), declaration[3:])
        for letter, (name, _) in declared.items():
            form = form.replace(f"${letter}", name)
        text, *holes = form.split("<")
        for hole in holes:
            kind, closed, rest = hole.partition(">")
            kind, inner, letters = kind.partition(":")
            if not closed or kind not in (*FORMS, "any"):
                text += "<" + hole
                continue
            seen = scope | dict(declared[letter] for letter in letters) if inner else scope
            # Python allows no := in a comprehension's source.
            source = " for " in form and text.rstrip("([").endswith(
                (" in ", "enumerate", "range(len")
            )
            text += self.expression(kind, seen, depth, walrus and not source) + rest
        return text

    def statements(self, scope, depth, looping, generator):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(scope, depth, looping, generator)
        return lines

    def statement(self, scope, depth, looping, generator):
        random = self.random

        def line(form):
            return self.fill(form, scope, 2)

        def body(looping=looping, **more):
            return [
                "    " + s for s in self.statements(scope | more, depth - 1, looping, generator)
            ]

        roll, name = random.randrange(14 if depth else 9), next(self.names)
        if roll < 2:
            kind = random.choice(list(FORMS))
            name = random.choice([name, *[n for n, has in scope.items() if has == kind]])
            text = line(f"{name} = <{kind}>")
            scope[name] = kind
            return [text]
        if roll < 7:
            return [line(random.choice(_UPDATES))]
        if roll < 9:
            leave = ["yield <any>", "yield from <ints>"] if generator else ["return <any>"]
            leave += ["raise ValueError(<str>)", *["break", "continue"] * looping]
            return [line("if <bool>:"), "    " + line(random.choice(leave))]
        if roll < 11:
            return [line("if <bool>:"), *body(), line("elif <any>:"), *body(), "else:", *body()]
        if roll < 13:
            kind = random.choice(["int", "str"])
            # A slice, as the body may extend the list itself.
            loop = [line(f"for {name} in <{kind}s>[:9]:"), *body(looping=True, **{name: kind})]
            return loop + (["else:", *body()] if random.random() < 0.2 else [])
        caught = random.choice(["Exception", "(ValueError, LookupError)", "ZeroDivisionError"])
        return ["try:", *body(), f"except {caught}:", *body()]


_UPDATES = [
    "total += <int>", "total -= <int>", "n *= <int>", "n //= <int>", "n += <int>", "text += <str>",
    "s += <str>", "out.append(<any>)", "out.extend(<ints>)", "out += <ints>", "seen.add(<str>)",
    "table[<str>] = <int>", "table['a'] += <int>", "n, s = <int>, <str>", "n, *xs = <ints>",
    "groups.setdefault(<str>, []).append(<int>)", "total += len(out) + len(text)",
]  # fmt: skip


def lambda_text(random, depth=3):
    """A lambda of PARAMS. It needs only the names in SCOPE."""
    return f"lambda {PARAMS}: {_Writer(random).expression('any', dict(VARIABLES), depth)}"


def helper_text(random, depth=2):
    """The source of `def generated(PARAMS)`, marked as a helper. It needs SCOPE too."""
    generator = random.random() < 0.15
    lines = [
        "total = 0",
        "text = ''",
        "out = []",
        "seen = set()",
        "table = {'a': 0}",
        "groups = {}",
    ]
    lines += _Writer(random).statements(dict(VARIABLES), depth, False, generator)
    lines.append(
        f"{'yield' if generator else 'return'} n, s, total, text, out, seen, table, groups"
    )
    return "\n    ".join([f"@exprser.helper\ndef generated({PARAMS}):", *lines]) + "\n"


def arguments(random):
    """Values for PARAMS."""
    words = ["a", "b", "12", "b c", "x,y", "É", ""]
    return (
        random.randint(-3, 9),
        random.choice([0.0, -1.5, 2.25, 10.0]),
        random.choice([*words, "the Cat sat", "a,b,a " * 15]),
        [random.randint(-2, 9) for _ in range(random.randint(0, 5))],
        random.choices(words, k=random.randint(0, 4)),
        {word: random.randint(0, 5) for word in random.choices(words, k=3)},
        random.choice([None, 1, 2.5, "a", (1, 2), [0], True, b"b", 2**70]),
    )


def evaluate(text, **names):
    """The lambda that CPython makes of `text`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        return eval(text, SCOPE | names)


def define(text, **names):
    """The last function that `text` defines."""
    text, file = textwrap.dedent(text), f"<helper {next(_numbers)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    scope = SCOPE | names
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        exec(compile(text, file, "exec"), scope)
    return [value for value in scope.values() if hasattr(value, "__code__")][-1]
