"""Runaway work is stopped before it allocates, and linear work never is."""

import functools
import heapq
import itertools
import random
import re
import threading
import tracemalloc

import pytest

import exprser
from expressions import define
from exprser import LimitError, Policy
from exprser.budget import overtime, weight
from shipping import agrees_on, ship

SMALL = Policy(max_steps=200_000, max_output_bytes=1 << 20)


def doubling(step, last, times=60):
    steps = ", ".join(f"(a{i + 1} := {step.replace('@', f'a{i}')})" for i in range(times))
    return f"lambda a0: ({steps}, {last.replace('@', f'a{times}')})[-1]"


def interleaved(text, times=1):
    for _ in range(times):
        text = f"''.join(itertools.chain.from_iterable(zip(itertools.repeat(w), {text})))"
    return text


def copied(text):
    return f"lambda s, w: (t := {text}) and len([{', '.join(['t + w'] * 200)}])"


REDUCE = "lambda n: functools.reduce(lambda a, _: {}, range(n), {})"
RUNAWAYS = [
    ("lambda: 9 ** 9 ** 9", ()),
    ("lambda a, b: a ** b", (10, 10**9)),
    ("lambda n: 1 << n", (10**10,)),
    ("lambda: 'a' * 10 ** 10", ()),
    ("lambda a, b: a * b", (10**10, "a")),
    ("lambda n: [[0] * n] * n", (10**4,)),
    ("lambda n: [[0] * n for _ in range(n)]", (10**4,)),
    ("lambda t, n: t % n", ("%9999999999d", 1)),
    ("lambda n: '%*d' % (n, 1)", (10**10,)),
    ("lambda n: f'{1:{n}}'", (10**10,)),
    ("lambda x: f'{x:.2000000000f}'", (1.0,)),
    ("lambda s: f'{decimal.Decimal(s):f}'", ("1e9999999999",)),
    ("lambda s: '%d' % decimal.Decimal(s)", ("1e999999999",)),
    ("lambda n: sum(range(n))", (10**12,)),
    ("lambda n: range(n)", (10**12,)),
    ("lambda n: 0.5 in range(n)", (10**12,)),
    ("lambda n: [*range(n)]", (10**9,)),
    ("lambda n: [a for a, *rest in [range(n)]]", (10**9,)),
    ("lambda n: any(i < 0 for i in range(n))", (10**12,)),
    ("lambda n: [i for i in range(1 << n, (1 << n) + 10 ** 5)]", (10**5,)),
    ("lambda: sum(itertools.count())", ()),
    ("lambda: (x for x in itertools.repeat(1))", ()),
    ("lambda: list(zip(itertools.count(), itertools.cycle('ab')))", ()),
    ("lambda: list(zip(itertools.count(), strict=False))", ()),
    ("lambda: [i for i, _ in enumerate(zip(itertools.count(), itertools.repeat(1)))]", ()),
    ("lambda s: str(list(zip(itertools.repeat(s), s)))", ("a" * 50_000,)),
    ("lambda s: str(list(itertools.product([s], range(999))))", ("a" * 500_000,)),
    (f"lambda s, w: len({interleaved('s', 4)})", ("a" * 20, "b" * 60)),
    (copied(interleaved("s")), ("a" * 20_000, "b" * 60)),
    (copied("''.join(itertools.accumulate([s] + [''] * 30))"), ("a" * 50_000, "b")),
    ("lambda xs: [next(itertools.cycle(xs)) for _ in xs]", ([(1, 2, 3)] * 500,)),
    ("lambda s: list(itertools.permutations(s))", ("abcdefghijkl",)),
    ("lambda s: list(itertools.accumulate(s))", ("a" * 50_000,)),
    ("lambda s: str(list(itertools.zip_longest(s[:999], (), fillvalue=s)))", ("a" * 500_000,)),
    ("lambda s: str(" + "list(itertools.product(" * 20 + "s" + ", repeat=4))" * 20 + ")", ("a",)),
    ("lambda s: [list(itertools.combinations('abcdefghijklmnop', 2)) for _ in s]", ("a" * 9999,)),
    ("lambda s: [0 for _ in s for _ in enumerate(s)]", ("a" * 50_000,)),
    ("lambda s: [0 for _ in s for _ in zip(itertools.count(), s)]", ("a" * 50_000,)),
    ("lambda s: [0 for i in range(len(s)) for _ in range(i, 0, -1)]", ("a" * 50_000,)),
    ("lambda s: [s[i : i - 1] for i in range(len(s)) for i in [0]]", ("a" * 50_000,)),
    ("lambda s: [s[i + 0 : i + 9999] for i in range(len(s))]", ("a" * 50_000,)),
    ("lambda xs, s: [xs[i].upper() for _ in s for i in range(1)]", (["a" * 50_000], "a" * 50_000)),
    ("lambda xs: [xs[i].upper() for i in xs[1]]", (["a" * 50_000, [0] * 50_000],)),
    ("lambda s, t: s" + ".replace('', t)" * 30, ("a", "abcd")),
    ("lambda s, t: " + "t.join(" * 30 + "s" + ")" * 30, ("ab", "ab")),
    ("lambda xs: [(a, b, c) for a in xs for b in xs for c in xs]", (list(range(500)),)),
    ("lambda xs: sum(1 for a in xs for b in xs for c in xs)", (list(range(500)),)),
    ("lambda s: sum(1 " + " ".join(f"for c{i} in s.lower()" for i in range(9)) + ")", ("ab" * 9,)),
    ("lambda: sum(1 " + " ".join(f"for c{i} in 'abcdefghij'" for i in range(10)) + ")", ()),
    ("lambda s: (n := len(s)) and any(0 for _ in range(n) for _ in range(n))", ("a" * 50_000,)),
    ("lambda s: [s + c for c in s]", ("a" * 50_000,)),
    ("lambda s: [s[i:] for i in range(len(s))]", ("a" * 50_000,)),
    ("lambda s: ''.join(s for _ in s)", ("a" * 50_000,)),
    ("lambda s: str([s for _ in s])", ("a" * 50_000,)),
    ("lambda s: list(map(lambda c: s.upper(), s))", ("a" * 50_000,)),
    ("lambda s: ['x' * 1000 + c for c in s]", ("a" * 100_000,)),
    ("lambda xs: [x for x in xs if -x in xs]", (list(range(50_000)),)),
    ("lambda xs: [sum(xs) for x in xs]", (list(range(50_000)),)),
    ("lambda s: s" + ".replace('a', 'aaaaaaaaaa')" * 12, ("a",)),
    ("lambda s: " + "repr(" * 40 + "s" + ")" * 40, ("\\",)),
    ("lambda s: s" + ".encode().hex()" * 40, ("a",)),
    ("lambda s: len([" + ", ".join(f"s + '{i}'" for i in range(3000)) + "])", ("a" * 100_000,)),
    ("lambda s: [a for a in ipaddress.ip_network(s)]", ("0.0.0.0/0",)),
    ("lambda s: sorted(ipaddress.ip_network(s))", ("::/0",)),
    (doubling("@ + @", "len(@)"), ("a",)),
    (doubling("@ * @", "@ > 0"), (3,)),
    (doubling("f'{@}{@}'", "len(@)"), ("a",)),
    (doubling("[*@, *@]", "len(@)"), ([1],)),
    (doubling("[@, @]", "str(@)"), (1,)),
    (doubling("[@, @]", "@"), (1,)),
    (doubling("(@, @)", "{@}"), (1,)),
    (doubling("(@, @)", "{}[@]"), (1,)),
    (doubling("{1: @, 2: @}", "@ == dict(@)"), (1,)),
    (doubling("[@ for _ in 'ab']", "@"), (1,)),
    (REDUCE.format("a + a", "'a'"), (100,)),
    (REDUCE.format("a + a", "[1]"), (100,)),
    (REDUCE.format("a * a", "3"), (100,)),
    (REDUCE.format("[a, a]", "1"), (100,)),
    (REDUCE.format("list(zip(a, a))", "[1]"), (100,)),
    (REDUCE.format("(a,)", "1"), (50_000,)),
    (REDUCE.format("map(abs, a)", "[1]"), (50_000,)),
    (REDUCE.format("(x for x in a)", "[1]"), (50_000,)),
    ("lambda n: exprser.attempt(lambda: 'a' * n, '')", (10**10,)),
]


def stopped(function, args):
    """The most memory that the call took before its budget stopped it."""
    tracemalloc.start()
    try:
        with pytest.raises(LimitError):
            result = function(*args)
            for _ in result if hasattr(result, "__next__") else ():
                pass
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("text", "args"), RUNAWAYS, ids=[text[:70] for text, _ in RUNAWAYS])
def test_a_runaway_is_stopped_without_the_allocation(text, args):
    assert stopped(ship(text, SMALL), args) < 48 << 20


@pytest.mark.parametrize(
    "body",
    [
        "s = 'a'\nfor _ in range(n): s += s\nreturn len(s)",
        "s = ''\nout = []\nfor _ in range(n):\n s += 'abcdefgh'\n out.append(s)\nreturn len(out)",
        "out = [1]\nfor _ in range(n): out.extend(out)\nreturn len(out)",
        "out = [1]\nfor _ in range(n): out += out\nreturn len(out)",
        "out = [1]\nfor _ in range(n): out *= 2\nreturn len(out)",
        "out = [1]\nfor _ in range(min(n, 99)): out.append(list(out))\nreturn out",
        "a = 1\nfor _ in range(n): a = (a, a)\nreturn a",
        "a = 1\nfor _ in range(99): a = (a, a)\nyield a",
        "a = 3\nfor _ in range(n): a *= a\nreturn a",
        "a = [1]\nfor _ in range(n): a = map(abs, a)\nreturn list(a)",
        "for _ in range(n):\n for _ in range(n):\n  yield 1",
        "xs = ('a' * n,)\nfor i in range(n):\n i = 0\n yield xs[i].upper()",
        "m = len('a' * n)\nfor i in range(m):\n for j in range(m):\n  pass",
        "try:\n return 'a' * n ** 3\nexcept Exception:\n return ''",
    ],
)
def test_a_runaway_helper_is_stopped(body):
    helper = define("@exprser.helper\ndef f(n):\n    " + body.replace("\n", "\n    "))
    assert stopped(ship(helper, SMALL), (50_000,)) < 48 << 20


@pytest.mark.parametrize(
    "body",
    [
        "a = 0\na += big\nfor _ in range(n): a += 1",
        "a = 0\na -= 1 << 99_000\nfor _ in range(n): a -= 1",
        "a = 0\nfor i in range(n): a += 1 if i else 1 << 99_000",
        "a = 0\nfor i in range(n): a += 1 if i else big",
        "a = 0\nfor i in range(n):\n a += 1\n if not i: a += big",
        f"a = {1 << 99_000:#x}\nfor _ in range(n): a += 1",
        *[f"a = big\nfor _ in range(n): a {op}= 1" for op in ("+", "-", "|", "^", "*", "//")],
    ],
    ids=lambda body: body[:60],
)
def test_each_update_of_a_huge_int_is_charged_for_copying_it(body):
    helper = define("@exprser.helper\ndef f(big, n):\n    " + body.replace("\n", "\n    "))
    function = ship(helper, SMALL)
    assert function(1 << 99_000, 3) is None
    with pytest.raises(LimitError):
        function(1 << 99_000, 20_000)


def test_doubling_through_helpers_is_refused_or_stopped():
    chain = "".join(f"def f{i + 1}(x): return f{i}(f{i}(x))\n" for i in range(40))
    with pytest.raises(exprser.CaptureError):
        exprser.serialize(define("def f0(x): return x + x\n" + chain))
    nested = define(
        "def twice(x): return x + x\ndef f(x): return " + "twice(" * 60 + "x" + ")" * 60
    )
    assert stopped(ship(nested, SMALL), ("a",)) < 48 << 20


WORDS = [f"word{i % 1000}" for i in range(150_000)]
NUMBERS = list(range(150_000))
TEXT = " ".join(WORDS)
TABLE = {f"key {i}": [i, str(i)] for i in range(50_000)}
STOP = {f"word{i}" for i in range(5000) if i % 2}


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda s: [(w.lower(), 1) for w in s.split()], TEXT),
        (lambda s: [(w, s) for w in s.split()][-1], TEXT),
        (lambda s: len(list([(w, s) for w in s.split()])), TEXT),
        (lambda s: len([s[i : i + 3].upper() for i in range(len(s) // 4 - 2)]), TEXT),
        (lambda s: s.replace("word", "a longer word").upper().encode().hex(), TEXT),
        (lambda s: [w for w in s.split() if w not in STOP], TEXT),
        (lambda ws: [ws[i] + " " + ws[i + 1] for i in range(len(ws) - 1)], WORDS),
        (lambda ws: [f"{i}: {w!r} of {len(ws)}" for i, w in enumerate(ws)], WORDS),
        (lambda ws: [set(ws[i : i + 2]) & STOP for i in range(len(ws))], WORDS),
        (lambda ws: [" ".join(ws[i : i + 3]) for i in range(len(ws) - 2)], WORDS),
        (lambda ws: len(list(zip(itertools.count(), ws, itertools.repeat("k")))), WORDS),
        (lambda xs: sum(a * b for x in xs for a, b in itertools.combinations((x, 1), 2)), NUMBERS),
        (lambda ws: functools.reduce(lambda acc, w: acc + [w], ws, []), WORDS),
        (lambda ws: functools.reduce(lambda acc, w: [*acc, w], ws, []), WORDS),
        (lambda ws: functools.reduce(lambda a, b: a + b, [[w] for w in ws]), WORDS),
        (lambda xs: functools.reduce(lambda acc, x: acc | {x}, xs, set()), NUMBERS),
        (lambda xs: functools.reduce(lambda d, x: {**d, x: d.get(x, 0) + 1}, xs, {}), NUMBERS),
        (lambda xs: [x * xs[0] + xs[-1] * x for x in xs], NUMBERS),
        (lambda xs: [x / len(xs) for x in xs if x > xs[5]], NUMBERS),
        (lambda xs: (total := sum(xs)) and [x / total for x in xs], NUMBERS),
        (lambda xs: str(sorted(xs, key=lambda x: -x)), NUMBERS),
        (lambda d: sorted(d, key=lambda k: d[k])[:3], TABLE),
        (lambda d: {k: [str(v) for v in d[k]] for k in d}, TABLE),
        (lambda k: sorted(TABLE)[-1] + k, "k"),
    ],
)
def test_work_that_is_linear_in_the_input_is_never_refused(function, argument):
    result = ship(function, SMALL)(argument)
    if "reduce" in function.__code__.co_names:
        # The lambda itself is quadratic.
        assert len(result) == len(argument)
        assert ship(function)(argument[:500]) == function(argument[:500])
    else:
        assert result == function(argument)


@pytest.mark.parametrize(
    "function",
    [
        lambda xs, rows: [sum(a * b for a, b in zip(xs, row)) for row in rows],
        lambda xs, rows: [next(i for i, x in enumerate(xs) if x * x in row) for row in rows],
    ],
)
def test_a_loop_that_ends_early_is_not_charged_for_all_that_it_zips_or_enumerates(function):
    args = NUMBERS[:2000], [[4, 9]] * 2000
    assert ship(function)(*args) == function(*args)


PAGE = TEXT[:100_000] + " "
WORD, NUMBER = re.compile(r"(\w)\w*"), re.compile(r"\d+")


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda s: [s.find(" ", i) for i in range(len(s))], PAGE),
        (lambda s: [s.index(b" ", i) for i in range(len(s))], PAGE.encode()),
        (lambda s: [s.rfind(" ", 0, i) for i in range(len(s))], PAGE),
        (lambda s: [str.rindex(s, "w", 0, i + 1) for i in range(len(s))], PAGE),
        (lambda s: [s.find("absent", i, i + 20) for i in range(len(s))], PAGE),
        (lambda s: [s.count("o", i, i + 20) for i in range(len(s))], PAGE),
        (lambda s: [s.startswith("wo", i) or s.endswith("d", 0, i) for i in range(len(s))], PAGE),
        (lambda s: [(m := WORD.match(s, i)) and m.group() for i in range(len(s))], PAGE),
        (lambda s: [bool(NUMBER.fullmatch(s, i, i + 2)) for i in range(len(s))], PAGE),
        (lambda s: [(m := NUMBER.search(s, pos=i)) and m[0] for i in range(len(s))], PAGE),
        (lambda s: [NUMBER.findall(s, i, i + 9) for i in range(0, len(s), 9)], PAGE),
        (lambda xs: [xs.index(x, max(x - 3, 0)) for x in xs], NUMBERS[:50_000]),
        (lambda n: [PAGE.find(" ", i) for i in range(n)], 50_000),
    ],
)
def test_a_search_from_a_position_is_charged_for_what_it_covers(function, argument):
    assert ship(function, SMALL)(argument) == function(argument)


@exprser.helper
def fields_of(text, separator):
    found, at = [], 0
    for _ in range(len(text)):
        end = text.find(separator, at)
        if end < 0:
            break
        if not text.startswith("word1", at) and WORD.match(text, at):
            found.append(text[at:end])
        at = end + len(separator)
    return found


def test_a_helper_scans_a_large_text_from_place_to_place():
    assert ship(fields_of)(TEXT, " ") == fields_of(TEXT, " ")


@pytest.mark.parametrize(
    "search",
    [
        "s.find('?', i)",
        "s.rfind('?', i)",
        "s.count('w', i)",
        "s.find('?', -len(s))",
        "attempt(lambda: s.index('?', i), 0)",
        "re.compile('[?]').search(s, i)",
        "re.compile('[?]').findall(s, -1)",
        "re.compile('.*').match(s, i).end()",
        "re.compile('(?=(.*))').match(s, i)[1]",
    ],
)
def test_a_search_that_covers_the_rest_on_every_trip_is_stopped(search):
    function = ship(f"lambda s: [{search} for i in range(len(s))]", SMALL)
    assert stopped(function, (PAGE,)) < 48 << 20


def test_a_search_from_a_position_raises_as_python_does():
    places = (0, -3, 10**30, None, 1.5, "a")
    texts = ("ab", "ab" * 99, b"ab" * 99, ["b"] * 99, 5)
    for search in ("s.index('b', i)", "s.rfind('b', 1, i)", "P.search(s, i)", "P.findall(s, i)"):
        function = define(f"f = lambda s, places: [{search} for i in places]", P=re.compile("b"))
        agrees_on(function, *[(text, [place]) for text in texts for place in places])
    agrees_on(lambda xs, places: [list.index(xs, 1, i) for i in places], (range(10**30), [0]))


def test_a_prediction_leaves_a_wrong_receiver_to_the_call():
    agrees_on(lambda s, new: str.replace(s, "a", new), (5, "longer"), ({}, "longer"))
    agrees_on(lambda s, size: str.expandtabs(s, size), (5, 2), ({}, 2))


@exprser.helper
def summarize(words):
    text, total, seen, counts = "", 0, set(), {}
    joined = ""
    for word in words:
        joined += word
        total += len(word)
        seen.add(word)
        counts[word] = counts.get(word, 0) + 1
        text = word if word > text else text
    return joined, total, len(seen), counts, text


def test_a_helpers_accumulators_are_linear():
    assert ship(summarize, SMALL)(WORDS) == summarize(WORDS)


@pytest.mark.parametrize(
    "function",
    [
        lambda: sum(i * i for i in range(10**6)),
        lambda: len([str(i) for i in range(10**6)]),
        lambda: len([(a, b) for a in range(700) for b in range(700)]),
        lambda: len("ab" * 10**7),
        lambda: len(range(10**15)) + (10**14 in range(10**15)),
        lambda: functools.reduce(lambda a, b: a * b, range(1, 3000)) % 1_000_003,
        lambda: (2**100_000).bit_length(),
        lambda: [f"{i}: {c}" for i, c in zip(range(2 * 10**6), "abc")],
    ],
)
def test_the_default_budget_allows_generous_work(function):
    assert ship(function)() == function()


def test_each_call_and_each_thread_has_a_budget_of_its_own():
    function = ship(lambda n: sum(i for i in range(n)), SMALL)
    results = []
    threads = [
        threading.Thread(target=lambda: results.extend(function(50_000) for _ in range(10)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [sum(range(50_000))] * 40
    with pytest.raises(LimitError, match="step-limit"):
        function(500_000)


def test_amplified_output_adds_up_over_a_call():
    function = ship(lambda n: len(["a" * n, "b" * n, "c" * n]), SMALL)
    assert function(300_000) == 3
    with pytest.raises(LimitError, match="output-limit"):
        function(400_000)


@exprser.helper
def edit_distance(a, b):
    previous = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        row = [i]
        for j, y in enumerate(b, 1):
            row.append(min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (x != y)))
        previous = row
    return previous[-1]


DRAW = random.Random(0).getrandbits
HASHES = [(DRAW(60), DRAW(60)) for _ in range(128)]
MATRIX = [[DRAW(16) / 7 for _ in range(100)] for _ in range(100)]


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (edit_distance, (TEXT[:500], TEXT[3:503])),
        (
            lambda xs: [min((a * x + b) % (2**61 - 1) for x in xs) for a, b in HASHES],
            (NUMBERS[:3000],),
        ),
        (lambda m: [[sum(x * y for x, y in zip(r, c)) for c in zip(*m)] for r in m], (MATRIX,)),
        (lambda group: list(itertools.combinations(group, 2)), (WORDS[:1000],)),
        (
            lambda group: [(a, b) for i, a in enumerate(group) for b in group[i + 1 :]],
            (WORDS[:1000],),
        ),
        (lambda xs, ys: sum(x in ys for x in xs), (WORDS[:20] * 2000, WORDS[:5000])),
    ],
)
def test_the_default_budget_allows_ordinary_quadratic_work(function, args):
    assert ship(function)(*args) == function(*args)


@pytest.mark.parametrize(
    "pairs",
    [
        "itertools.combinations(xs, 2)",
        "(((a, b), 1) for a, b in itertools.combinations(xs, 2))",
        "((a, b) for i, a in enumerate(xs) for b in itertools.islice(xs, i + 1, None))",
        "map(lambda p: [p], itertools.combinations(xs, 2))",
    ],
)
def test_items_count_as_output_only_if_they_are_kept(pairs):
    policy, items = Policy(max_steps=10**8, max_output_bytes=1 << 20), WORDS[:500]
    assert sum(1 for _ in ship(f"lambda xs: {pairs}", policy)(items)) == 124_750
    assert ship(f"lambda xs: sum(1 for _ in {pairs})", policy)(items) == 124_750
    for kept in (f"list({pairs})", f"[p for p in {pairs}]", f"[len([*{pairs}]) for _ in xs]"):
        with pytest.raises(LimitError, match="output-limit"):
            ship(f"lambda xs: {kept}", policy)(items)


def test_overtime_ends_by_the_clock_and_only_default_limits_get_it(monkeypatch):
    text, args = "lambda xs, ys: sum(x in ys for x in xs)", (["x"] * 20_000, ["y"] * 2999 + ["x"])
    with pytest.raises(LimitError, match="step-limit"):
        ship(text, Policy(max_steps=10_000_001))(*args)
    assert ship(text)(*args) == 20_000
    monkeypatch.setattr(overtime, "thread_time", itertools.count().__next__)
    with pytest.raises(LimitError, match="step-limit"):
        ship(text)(*args)


def test_memory_that_really_grows_gets_no_overtime():
    with pytest.raises(LimitError, match="output-limit"):
        ship(lambda s: [s + c for c in s])("a" * 50_000)


@pytest.mark.parametrize("hit", [3, 40])
def test_a_search_in_a_list_is_charged_only_up_to_its_hit(hit):
    function = ship(lambda xs, ys: sum(x in ys for x in xs), SMALL)
    assert function([hit] * 5000, NUMBERS[:50_000]) == 5000


def test_a_search_in_a_long_sequence_gives_pythons_answer():
    nan, items = float("nan"), NUMBERS[:99]
    agrees_on(
        lambda xs, ys: [(x in ys, x not in ys, 0 <= len(xs) in ys) for x in xs],
        *[
            ([0, 50.0, -1, nan, "a", (1,)], kind([*items, nan, (1,)]))
            for kind in (list, tuple, set)
        ],
    )


@exprser.helper
def popped(items):
    heap = list(items)
    heapq.heapify(heap)
    return [heapq.heappop(heap) for _ in items]


@pytest.mark.parametrize(
    "item", [float, lambda n: (n % 9, str(n)), lambda n: n << 99, lambda n: [n % 9] * (n % 3)]
)
def test_heap_pops_give_pythons_order(item):
    items = [item(n * 7919 % 1000) for n in range(1000)]
    assert ship(popped)(items) == sorted(items)


def test_heap_pops_that_compare_heavy_items_are_stopped():
    with pytest.raises(LimitError):
        ship(popped, Policy(max_steps=400_000, input_multiple=1))([(0, "a" * 900 + "b")] * 300)


def test_numbers_are_measured_alike_however_they_are_recognized():
    assert weight.measure([1, 2.5, True] * 99, 1e9) == (297, 0)
    assert weight.measure([1, 1 << 800, -(1 << 800)], 1e9)[1] > 190
    assert weight.measure([1, "abc", [2]], 1e9) == (4, 3)


def test_a_light_tuple_is_not_trusted_once_it_may_have_grown():
    helper = define(
        "@exprser.helper\ndef f(n):\n    p = ([],)\n    for i in range(n):\n"
        "        for _ in range(2):\n            p[0].append(len(str(p)))\n    return 0"
    )
    with pytest.raises(LimitError):
        ship(helper, SMALL)(50_000)
