"""A function may change anything but a captured value, and its caller never sees the change."""

import collections
import copy
import dataclasses
import heapq
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exprser
from expressions import define
from exprser.analysis import analyse
from exprser.capture import capture
from shipping import code_of, effects, refusal, ship

BODIES = """
out = []
for x in xs:
    out.append(len(out))
    out += [x]
return out

counts = {}
for x in xs:
    counts[x] = counts.get(x, 0) + 1
    counts[x] += sum(counts.values())
return sorted(counts.items())

groups = {}
for x in xs:
    groups.setdefault(x % 2, []).append(x)
    if x not in groups:
        groups[x] = []
    groups[x].append(len(groups[x]))
return groups

grid = [[0] * 3 for _ in range(3)]
for x in xs:
    grid[x % 3][0] += 1
return grid

stats = {"n": 0, "seen": []}
for x in xs:
    stats["n"] += 1
    stats["seen"].append(x)
return stats

rows, row = [], []
for x in xs:
    row.append(x)
    if len(row) == 2:
        rows.append(row)
        row = []
return rows, row

out = list(xs)
for x in list(out):
    out.append(sum(y for y in out) + max(out))
out.sort(key=lambda y: -y)
return out

out = []
for x in xs:
    if x > 2:
        return [out]
    out.append(x)
    snapshot = tuple(out), out[:], [*out], f"{out}"
return snapshot

first, *rest = xs
rest.reverse()
rest.extend(rest)
return rest

seen = set()
return [x for x in xs if not (x in seen or seen.add(x))]

xs.append(1)
return xs

xs[0] = 1
return xs

xs += [1]
return xs

out = xs
out.pop()
return out, xs

out = []
if xs:
    out = xs
out.append(1)
return out, xs

a = b = []
a.append(1)
return a, b, xs

out = []
alias = out or None
out.append(1)
return alias, out, xs

rows, row = [], []
for x in xs:
    row.append(x)
    rows.append(row)
return row, rows, xs

row = []
for x in xs:
    kept = {"row": row}
    if x:
        break
    row = []
row.append(1)
return row, xs

out = []
try:
    kept = [out]
    int(xs)
    out = []
except TypeError:
    out.append(1)
return out, xs

table = {}
view = table.keys()
table[1] = 2
return table, view, xs

out = []
later = (y for x in xs for y in out)
out = []
out.append(1)
return out, xs

out = []
larger = max(out, [])
out.append(1)
return larger, out, xs

out = []
found = {}.get(len(xs), out)
out.append(1)
return found, out, xs

groups = {"a": xs}
groups["a"].append(1)
return groups, xs

groups = {}
groups.setdefault(1, xs).append(1)
return groups, xs

groups = {}
for x in xs:
    groups.setdefault(x, []).append(1)
    groups.update({0: xs})
return groups, xs

groups = dict.fromkeys(xs, [])
groups[1].append(1)
return groups, xs

grid = [[0]] * 2
grid[0][0] = 1
return grid, xs

groups = {1: []}
inner = groups.get(1)
groups[1].append(1)
return groups, inner, xs

groups = {1: []}
shallow = groups.copy()
groups[1].append(1)
return groups, shallow, xs

groups = {1: xs}
groups[1] += [1]
return groups, xs

out = []
list.append(xs, out)
return out, xs

out = []
for x in xs:
    if not out or len(out[-1]["pages"]) == 2:
        out.append({"first": x, "pages": []})
    out[-1]["pages"].append(x)
return out

out, current = [], None
for x in xs:
    if current is None or x < current["end"]:
        current = {"start": x}
        out.append(current)
    current["end"] = x
return out

heap = []
for x in xs:
    heapq.heappush(heap, (x, len(heap)))
    if len(heap) > 3:
        heapq.heappop(heap)
return heap, heapq.heappushpop(heap, (1, 9)), heapq.heapreplace(heap, (7, 0))

window = collections.deque(maxlen=2)
for x in xs:
    window.append(x)
    yield list(window)
window.rotate(1)
yield window.popleft()

row = {"a": xs, "tmp": 1, "b": 2}
del row["tmp"], xs[0]
return row

heapq.heapify(xs)
return xs

row = json.loads('{"a": [1]}')
alias = row["a"]
row["a"] += xs
return alias

words = [["a"]]
ordered = sorted(words, key=lambda row: row.append(xs))
return [str(item).upper() for item in ordered[0]]

return sorted(xs, key=lambda x: x.pop() if isinstance(x, list) else x), xs
"""
INPUTS = ([1, 2, 2, 1, 0], [[1], [2, 3]], [], {"a": [1], 1: [2]}, (1, 2), None)


def helper(body, params="xs", **names):
    text = f"@exprser.helper\ndef f({params}):\n{textwrap.indent(body, '    ')}\n"
    return define(text, heapq=heapq, json=json, **names)


def assert_isolated(original, *calls):
    """The answer is Python's on a copy, and the arguments stay as they were."""
    shipped = ship(original)
    for args in calls:
        result, afterwards = effects(shipped, args)
        assert result == effects(original, args)[0], args
        assert afterwards == effects(lambda *_: None, args)[1], args


@pytest.mark.parametrize("body", BODIES.strip().split("\n\n"))
def test_a_change_gives_pythons_answer_and_leaves_the_argument_alone(body):
    assert_isolated(helper(body), *[(value,) for value in INPUTS])


PLACES = ["a", "b", "c", "p", "q", "a[0]", "b[-1]", "p[0]", "q[-1]", "d['k']", "d.get('j', c)"]
VALUES = [
    *("@", "[@]", "[@, @]", "list(@)", "@[:]", "[*@, []]", "@ + @", "(@ or @)", "@.copy()"),
    *("[v for v in @]", "max(@, @, key=len)", "sorted(@, key=len)", "next(iter(@), @)", "same(@)"),
    *("list(zip(@, @))[0][1]", "dict(enumerate(@))[0]", "[*map(lambda v: v, @)]", "sum([@], @)"),
    *("{**d}['k']", "[*d.values()][0]", "[*d.items()][0][1]", "d.setdefault('n', @)", "@.pop()"),
    *("functools.reduce(lambda x, y: y, @, @)", "[*itertools.chain.from_iterable([@])]", "@ * 2"),
    *("Box(@).item", "tuple(@)[0]", "[*each(@)]", "exprser.attempt(lambda: @[5], @)", "[[]]"),
    *("dict.fromkeys('x', @)['x']", "[*itertools.product(@)][0][0]", "collections.deque(@)[0]"),
    *("min(@, key=len, default=@)", "[*itertools.tee(@)[0]]", "[*itertools.repeat(@, 2)]"),
    *("{'k': @, 'j': @}['k']", "(@, @)[1]", "(@, @)[-1]", "(*@, @)[1]", "((@,) + (@, @))[1]"),
    *("{'k': @, **d}['k']", "{'k': @, 'k'[0]: @}['k']", "(@, @)[True]", "(@, @)[1:][0]"),
]  # fmt: skip
STATEMENTS = [
    *("a = $", "b = $", "c = $", "d['k'] = $", "a, *b = $", "@.append($)", "@.extend($)"),
    *("@[0] = $", "c += $", "d['k'] += $", "del @[0]", "@.reverse()", "d.update(j=$)", "grow($)"),
    *("d.update({'k': $})", "d.update([('k', $)])", "($).append([])", "($).clear()"),
    *("for a in @[:3]: b = $", "for _ in 'ab': c.append([]); c = $"),
    *("[v.append([]) for v in @[:3]]", "@.insert(0, $)", "a, b = $, $", "*a, b = $, $"),
    *("d = {'k': $, 'j': $}", "d['j'] = $", "d['kk'[0]] = $", "d |= {'k': $}"),
    "d.update(**{'k': $})",
]  # fmt: skip
SUPPORT = """
Box = collections.namedtuple("Box", "item")
def same(x): return x
def grow(x): return x.append([])
@exprser.helper
def each(xs):
    yield from xs
"""


def program(random):
    lines = ["a, b, c, d = [[[]]], [[], [[]]], [[]], {'k': [[]]}"]
    for _ in range(random.randint(1, 5)):
        line = random.choice(STATEMENTS).replace("$", random.choice(VALUES))
        while "@" in line:
            line = line.replace("@", random.choice(PLACES), 1)
        lines += ["try:", f"    {line}", "except LookupError:", "    pass"]
    body = "\n    ".join([*lines, "return repr([a, b, c, d, p, q])"])
    return f"{SUPPORT}@exprser.helper\ndef f(p, q):\n    {body}\n"


@settings(max_examples=300)
@given(st.randoms(use_true_random=False))
def test_no_path_of_aliases_lets_a_change_reach_the_caller(random):
    original, given_value = define(program(random)), [[[[[]]], [[], []]], [[[]], [[[]], []]]]
    outcomes, before = [], repr(given_value)
    for function, args in (ship(original), given_value), (original, copy.deepcopy(given_value)):
        try:
            outcomes.append(function(*args))
        except Exception as error:
            outcomes.append(type(error))
    assert repr(given_value) == before
    # A list that holds itself is too large to read within any budget.
    if outcomes[0] is not exprser.LimitError:
        assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    ("body", "copied"),
    [
        ("out = []\nfor x in xs: out.append(x)\nreturn out", []),
        ("d = {}\nfor k, v in xs: d.setdefault(k, []).append(v)\nreturn sorted(d.items())", []),
        ("xs = dict(xs)\nxs['a'] = 1\nreturn xs", []),
        ("total = 0\nfor x in xs: total += x\nreturn total", []),
        ("xs['total'] = xs['a'] * 2\ndel xs['tmp']\nreturn xs", ["top"]),
        ("s = {'at': xs[0], 'all': []}\ns['at'] = xs[1]\ns['all'].append(xs[2])\nreturn s", []),
        ("out = []\nfor x in xs:\n out.append({'at': x, 'n': []})\n out[-1]['n'].append(x)", []),
        ("first, out = xs[0], []\nout.append(first)\nreturn out", []),
        ("xs['tags'].append(1)\nreturn xs", ["all"]),
    ],
)
def test_an_argument_is_copied_only_as_deep_as_it_may_be_changed(body, copied):
    copies = analyse(capture(helper(body))).aliases.copies
    assert ["all" if deep else "top" for deep in copies.values()] == copied


def test_a_copy_keeps_classes_and_shared_parts():
    @dataclasses.dataclass
    class Cart:
        items: list

    pair, shared = collections.namedtuple("Pair", "left right"), [1]
    given_value = [pair(shared, Cart(shared)), collections.OrderedDict(a=shared)]
    before = copy.deepcopy(given_value)
    result = ship(helper("xs[0].left.append(2)\nreturn xs"))(given_value)
    assert result == [pair([1, 2], Cart([1, 2])), collections.OrderedDict(a=[1, 2])]
    assert type(result[1]) is collections.OrderedDict and given_value == before


def test_the_items_of_an_iterator_are_copied_as_they_come():
    rows = [{"n": 1}, {"n": 2}]
    doubled = ship(helper("for row in xs:\n    row['n'] *= 2\n    yield row"))(iter(rows))
    assert ([*doubled], rows) == ([{"n": 2}, {"n": 4}], [{"n": 1}, {"n": 2}])


@pytest.mark.parametrize("body", ["xs[0] = 1", "xs += xs", "del xs[0]", "xs[0].append(1)"])
def test_an_object_that_cannot_be_copied_is_not_changed(body):
    foreign = collections.UserList([[0]])
    assert code_of(ship(helper(body)), foreign) == "not-plain-data"
    assert foreign == [[0]]


def test_a_host_functions_result_is_copied_before_it_is_changed():
    cached = {"tags": []}
    host = exprser.host_function("cache.get")(lambda: cached)
    tagged = helper("row = host()\nrow['tags'].append(xs)\nreturn row", host=host)
    assert ship(tagged, exprser.Policy(host_functions=[host]))(1) == {"tags": [1]}
    assert cached == {"tags": []}


@pytest.mark.parametrize(
    "body",
    [
        "TABLE.pop(xs)",
        "TABLE[xs].append(1)",
        "row = TABLE[xs]\nrow[0] = 1",
        "del TABLE[xs]",
        "heapq.heappush(TABLE[xs], 1)",
        "for row in ROWS: row.clear()",
        "grow(TABLE[xs])",
    ],
)
def test_a_plain_change_of_a_captured_value_is_refused_when_serializing(body):
    grow = helper("xs.append(1)")
    assert "mutation" in refusal(helper(body, TABLE={"a": [0]}, ROWS=[[0]], grow=grow)).code


def test_a_change_that_only_may_reach_a_captured_value_is_checked_when_it_happens():
    body = "row = TABLE.get(xs, [])\nrow += [1]\nreturn row, len(TABLE[xs[:1]])"
    function = ship(helper(body, TABLE={"a": [0]}))
    assert code_of(function, "a") == "mutation"
    assert function("ab") == ([1], 1)


@pytest.mark.parametrize(
    "body",
    [
        "for x in out: out.append(x)",
        "for at, x in enumerate(out): out.append(x)",
        "out.extend(x for x in out)",
        "out.extend(iter(out))",
        "out += map(abs, out)",
        "out.extend(itertools.chain.from_iterable([out]))",
        "[out.append(x) for x in out]",
        "any(filter(lambda x: out.append(x), out))",
        "max(out, key=lambda x: out.append(x) or 0)",
        "alias = out\nfor x in alias: out.append(x)",
        "for x in xs: xs.append(x)",
        "for _ in range(99): out.append([out[-1], out[-1]])\nreturn out",
        "box = [out]\nfor _ in range(99): box[0] = [box[0], box[0]]\nreturn str(box)",
        "for _ in range(10**6): out[0] = map(abs, out[0] if _ else [1])\nreturn list(out[0])",
        "a = b = 0\nfor _ in range(99): a, b = (a, a), (b, b)\nheapq.heappop([0, a, b, b, a])",
    ],
)
def test_a_change_that_runs_away_is_stopped(body):
    function = ship(helper(f"out = [1]\n{body}"), exprser.Policy(max_steps=100_000))
    with pytest.raises(exprser.LimitError):
        function([1])


@pytest.mark.parametrize("name", ["copy", "deepcopy"])
def test_a_copy_of_a_captured_value_may_be_changed(name):
    body = f"row = copy.{name}(EMPTY)\nrow['n'] = copy.{name}(xs)\nreturn row"
    assert_isolated(helper(body, copy=copy, EMPTY={"tags": []}), *[(value,) for value in INPUTS])
    assert code_of(ship(f"lambda xs: copy.{name}(xs)"), iter([1])) == "not-plain-data"


def test_only_a_deep_copy_of_a_captured_value_may_be_changed_inside():
    body = "row = copier(EMPTY)\nrow['tags'].append(xs)\nreturn row"
    deep, shallow = (helper(body, copier=f, EMPTY={"tags": []}) for f in (copy.deepcopy, copy.copy))
    assert_isolated(deep, (1,), (2,))
    assert code_of(ship(shallow), 1) == "mutation"
