"""Lineage is checked against runs: a field that it does not list must change nothing."""

import json
import random
from collections import Counter, defaultdict, namedtuple

import pytest

import exprser
from exprser_runtime import Job
from exprser_runtime.job.lineage import trace

Sale = namedtuple("Sale", "item qty")
PEPPER = exprser.secret("pepper")
ROWS = Job.jsonl()
KEYED = ROWS.key_by(lambda r: r["a"])


def flows(job):
    """Such as `0: a copied; 1: b derived; filter: c`."""
    [output] = trace(job.steps()).lineage.outputs
    parts = [
        (
            ".".join(map(str, c.path)),
            [f"{f.name or '*'} {h.name.lower()}" for f, h in c.sources.items()],
        )
        for c in output.columns
    ]
    parts += [
        (role, [f.name for f in fields]) for role, fields in output.decided_by.items() if fields
    ]
    return "; ".join(f"{name}: {', '.join(sources)}" for name, sources in parts)


@exprser.helper
def through_alias(r):
    out = []
    current = {"a": r["a"]}
    out.append(current)
    current["b"] = r["b"]
    return out[0]


@exprser.helper
def summed(rows):
    total = 0
    for row in rows:
        total += row["b"]
    return total


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (ROWS, ": * copied"),
        (ROWS.map(lambda r: (r["a"], r["b"][-4:])), "0: a copied; 1: b derived"),
        (ROWS.map(lambda r: {"who": r["u"]["id"], "n": 1}), "who: u.id copied; n: "),
        (ROWS.map(lambda r: Sale(r["a"], r["b"])).map(lambda s: s.qty), ": b copied"),
        (ROWS.map(lambda r: 1 if r["a"] else 2), ": a derived"),
        (ROWS.map(lambda r: r[r["a"]]), ": * derived"),
        (ROWS.map(lambda r: exprser.pseudonym(PEPPER, r["a"].lower())), ": a pseudonymised"),
        (ROWS.map(through_alias), "a: a copied; b: b copied"),
        (ROWS.filter(lambda r: r["c"]).sort_by(lambda r: r["b"]).map(lambda r: r["a"]),
         ": a copied; filter: c; sort: b"),
        (KEYED.map_values(lambda r: (r["b"], 1))
         .reduce_by_key(lambda x, y: (x[0] + y[0], x[1] + y[1])),
         "0: a copied; 1.0: b aggregated; 1.1: ; group: a"),
        (KEYED.map_values(lambda r: r["b"]).reduce_by_key(lambda x, y: x),
         "0: a copied; 1: b copied; group: a"),
        (KEYED.aggregate_by_key([], lambda s, r: s + [r["b"]], lambda s, t: s + t).values(),
         ": b copied; group: a"),
        (KEYED.group_by_key().map_values(summed).values(), ": b aggregated; group: a"),
        (KEYED.group_by_key().map_values(lambda rs: sum(r["b"] for r in rs) / len(rs)).values(),
         ": b aggregated; group: a"),
        (KEYED.join(ROWS.key_by(lambda r: r["b"])).map(lambda p: p[1][1]["c"]),
         ": c copied; join: a, b"),
    ],
)  # fmt: skip
def test_each_column_has_its_fields_and_how_they_reach_it(job, expected):
    assert flows(job) == expected


def test_a_job_that_is_too_complex_reads_everything(monkeypatch):
    monkeypatch.setattr("exprser.analysis.lineage.heap._MAX_WORK", 5)
    assert flows(ROWS.map(lambda r: (r["a"], r["b"]))) == ": * derived"


@exprser.helper
def early(x, y):
    if x:
        return 0
    for item in [y, 1, 2]:
        if item == 1:
            break
        return 5
    return 9


@exprser.helper
def caught(x, y):
    try:
        return x["id"] + 1
    except (TypeError, KeyError) as error:
        return [str(error), y]


@exprser.helper
def changed(x, y):
    box = {"k": [x]}
    alias = box["k"]
    alias.append(y)
    alias.pop(0)
    return box


@exprser.helper
def grouped(x, y):
    table = defaultdict(list)
    table[1].append(x)
    sorted([table], key=len)[0][1].append(y)
    return table[1][-1]


@exprser.helper
def consumed(x, y):
    items = iter([1, 2, y])
    if x:
        next(items)
    return next(items)


@exprser.helper
def generated(x, y):
    yield y
    if x:
        yield 1


@exprser.helper
def stored(x, y):
    if isinstance(x, dict):
        x["id"] = y
        x.pop("b", None)
    return x


FORMS = """\
(A, B)|[A, B]|{'id': A, 'x': B}|Sale(A, B).qty|(A, B)[0]|[A, B][-1]|A if B else C|A or B|A and B
not A|A == B|A is None|str(A)|len([A, B])|[A] + [B]|([A] + [B])[1:]|{**{'x': A}, 'id': B}
'{}{}'.format(A, B)|[x for x in (A, B) if x]|[1 for x in (A, B) if x]|{str(A): B}|A['id']|A + B
list({'x': A}.values())|{'x': A}.get(str(B), C)|max([A, B], key=lambda x: str(x))|[*[A], B]
sorted([(A, 1), (B, 2)], key=lambda p: str(p[0]))[0][1]|list(map(lambda x: [x], [A, B]))
list(zip([A], [B]))|list(enumerate([A, B]))[1]|next(iter([A, B]))|sum([1, A])
exprser.attempt(lambda: A['id'], B)|exprser.attempt(lambda: list(x + 1 for x in [A]) and 1, 0)
early(A, B)|caught(A, B)|changed(A, B)|grouped(A, B)|consumed(A, B)|list(generated(A, B))
stored([A][0], B)|Counter([str(A)])[str(B)]|(lambda p, q: q)(A, B)
tuple(filter(lambda x: x, [A, B]))"""
LEAVES = "r['a']|r['b']|r['c']|r.get('d')|r['u']['id']|r['u'].get('x')|'d' in r|r['u']|1|0"
VALUES = [0, 1, 2, "", "x", None, [1], {"id": 1}]
PATHS = [("a",), ("b",), ("c",), ("d",), ("u", "id"), ("u", "x")]
NAMES = {
    **{f.__name__: f for f in (early, caught, changed, grouped, consumed, generated, stored)},
    "Sale": Sale,
    "Counter": Counter,
}


def expression(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(LEAVES.split("|"))
    form = rng.choice(FORMS.replace("\n", "|").split("|")).replace("Counter", "\0")
    parts = (f"({expression(rng, depth - 1)})" if c in "ABC" else c for c in form)
    return "".join(parts).replace("\0", "Counter")


def generated_job(rng):
    def function(form, depth=2):
        text = form.replace("$", f"({expression(rng, depth)})")
        return exprser.portable(text, names=NAMES)

    each = function("lambda r: $")
    job = Job.records()
    if rng.random() < 0.3:
        job = job.filter(function("lambda r: $", 1))
    keyed = job.key_by(function("lambda r: str($)", 1))
    return rng.choice([
        lambda: job.map(function("lambda r: $", 3)),
        lambda: job.map(each),
        lambda: job.flat_map(function("lambda r: [r] if $ else []", 1)).map(each),
        lambda: job.mapper(function("lambda r: (1, $)")).sample(0.8),
        lambda: job.sort_by(function("lambda r: str($)", 1)).take(3).map(each),
        lambda: keyed.group_by_key().map_values(function("lambda rs: [$ for r in rs]")),
        lambda: keyed.reduce_by_key(function("lambda r, s: r if $ else s", 1)).map_values(each),
        lambda: keyed.aggregate_by_key([], function("lambda s, r: s + [$]"), lambda s, t: s + t),
        lambda: job.aggregate(0, function("lambda s, r: s + len(str($))"), max),
        lambda: job.top(2, function("lambda r: str($)", 1)).map(each),
        lambda: job.map_partitions(function("lambda rs: [$ for r in rs]")),
        lambda: keyed.window(function("lambda r: $", 0), size=2).count_by_key(),
        lambda: keyed.window(function("lambda r: $", 0), gap=1).count_by_key(),
        lambda: keyed.join(keyed).map(function("lambda p: [$ for r in p[1][1:]]")),
    ])()  # fmt: skip


def set_field(rng, record, path):
    holder = record if len(path) == 1 else record["u"]
    holder[path[-1]] = rng.choice(VALUES)
    if path == ("d",) and rng.random() < 0.3:
        del holder["d"]


def outcome(job, records, rejects):
    """Python values are not projected by a reader, so every field reaches the job's code."""
    results = job.collect(records, workers=1, rejects=rejects, overwrite=True)
    try:
        job.collect(records, workers=1)
        error = ""
    except exprser.ExprserError as raised:
        error = str(raised)
    return repr(results), rejects.read_text(), error


@pytest.mark.parametrize("seed", range(150))
def test_a_field_that_is_not_listed_changes_no_output_reject_or_error(seed, tmp_path):
    rng = random.Random(seed)
    job = generated_job(rng)
    lineage = trace(job.steps()).lineage
    [output] = lineage.outputs
    reaching = {f.path for column in output.columns for f in column.sources}
    reaching |= {f.path for fields in output.decided_by.values() for f in fields}
    used = {field.path for field in lineage.used()}
    records = [{"u": {}} for _ in range(6)]
    for record in records:
        for path in PATHS:
            set_field(rng, record, path)
    before = outcome(job, records, tmp_path / "rejects")
    for listed in (used, reaching):
        others = json.loads(json.dumps(records))
        for path in (p for p in PATHS if listed.isdisjoint([(), p[:1], p])):
            for record in others if not any(q[: len(path)] == path for q in listed) else ():
                set_field(rng, record, path)
        after = outcome(job, others, tmp_path / "rejects")
        if listed is used:
            assert after == before
        elif not before[2] and not after[2]:  # The other fields may only make a record fail.
            assert after[0] == before[0]
