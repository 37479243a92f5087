"""Each case is a helper's body; the line marked `#!` is the one to be refused."""

import copy
import runpy
import textwrap

import pytest

import exprser
from exprser.capture import capture
from exprser.validate.ownership import owned

ALLOWED = """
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
"""

REFUSED = """
xs.append(1)  #!

xs[0] = 1  #!

xs += [1]  #!

out = xs
out.pop()  #!

out = []
if xs:
    out = xs
out.append(1)  #!

a = b = []
a.append(1)  #!

out = []
alias = out or None
out.append(1)  #!

out = []
out.append(out)  #!

rows, row = [], []
for x in xs:
    row.append(x)  #!
    rows.append(row)

row = []
for x in xs:
    row.append(x)  #!
    if x:
        yield row
        continue
    row = []

row = []
for x in xs:
    kept = {"row": row}
    if x:
        break
    row = []
row.append(1)  #!

out = []
try:
    kept = [out]
    int(xs)
    out = []
except TypeError:
    out.append(1)  #!

out = [1]
for at, x in enumerate(out):
    out.append(x)  #!

out = [1]
out.extend(x for x in out)  #!

out = [1]
return [out.append(x) for x in out]  #!

table = {}
view = table.keys()
table[1] = 2  #!

out = []
later = (y for x in xs for y in out)
out = []
out.append(1)  #!

out = []
return (out.append(x) for x in xs)  #!

out = []
larger = max(out, [])
out.append(1)  #!

out = []
found = {}.get(len(xs), out)
out.append(1)  #!

groups = {"a": xs}
groups["a"].append(1)  #!

groups = {}
groups.setdefault(1, xs).append(1)  #!

groups = {}
for x in xs:
    groups.setdefault(x, []).append(1)  #!
    groups.update({0: xs})

groups = dict.fromkeys(xs, [])
groups[1].append(1)  #!

grid = [[0]] * 2
grid[0][0] = 1  #!

groups = {1: []}
inner = groups.get(1)
groups[1].append(1)  #!

groups = {1: []}
shallow = groups.copy()
groups[1].append(1)  #!

groups = {1: xs}
groups[1] += [1]  #!

out = []
list.append(xs, out)  #!
"""


def cases(text):
    return text.strip().split("\n\n")


def helper(body, tmp_path):
    path = tmp_path / "case.py"
    path.write_text(
        f"import exprser\n@exprser.helper\ndef f(xs):\n{textwrap.indent(body, '    ')}\n"
    )
    return runpy.run_path(str(path))["f"]


@pytest.mark.parametrize("body", cases(ALLOWED))
def test_a_helper_may_change_what_only_it_can_see(body, tmp_path):
    original = helper(body, tmp_path)
    argument = [1, 2, 2, 1, 0]
    untouched = copy.deepcopy(argument)
    assert exprser.deserialize(exprser.serialize(original))(argument) == original(untouched)
    assert argument == untouched


@pytest.mark.parametrize("body", cases(REFUSED))
def test_a_change_that_could_be_seen_is_refused_at_its_line(body, tmp_path):
    with pytest.raises(exprser.CaptureError) as caught:
        exprser.serialize(helper(body, tmp_path))
    assert caught.value.code == "mutation"
    assert caught.value.span.text.endswith("#!")


@pytest.mark.parametrize("text", ["xs.pop()", "xs.split().sort()", "[(a := []), a.append(1)]"])
def test_a_lambda_changes_nothing(text):
    with pytest.raises(exprser.CaptureError, match="mutation"):
        exprser.serialize(f"lambda xs: {text}")


def test_owned_variables_are_those_both_made_here_and_changed(tmp_path):
    body = "a, b, c, n = [], {}, [], 0\na += xs\nb[1] = 2\nn += 1\nreturn a, b, c, n"
    function = capture(helper(body, tmp_path))
    assert {function.variables[slot] for slot in owned(function)} == {"a", "b"}
