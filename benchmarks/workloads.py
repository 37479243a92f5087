"""The jobs that are timed. Each is written once as steps, and once as the loop it would replace.

`steps` gets a source with exprser's operator names, so the same lambdas run on every engine.
"""

import base64
import collections
import csv
import datetime
import decimal
import functools
import gzip
import hashlib
import heapq
import html
import ipaddress
import itertools
import json
import math
import re
import statistics
import unicodedata
import urllib.parse
from collections.abc import Callable
from typing import NamedTuple


class Workload(NamedTuple):
    name: str
    input: str
    steps: Callable
    plain: Callable
    """Takes the input's path, and gives the results."""
    reads: str = "lines"
    writes: str = "jsonl"
    skips: bool = False


def lines(path):
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as text:
            yield from text


def add(a, b):
    return a + b


def count_words(source):
    return source.flat_map(lambda s: s.lower().split()).map(lambda w: (w, 1)).reduce_by_key(add)


def plain_words(path):
    counts = collections.defaultdict(int)
    for line in lines(path):
        for word in line.lower().split():
            counts[word] += 1
    return counts.items()


def sum_sales(source):
    rows = source.map(lambda s: s.split(",")).filter(lambda f: int(f[3]) > 2)
    return rows.map(lambda f: (f[1], int(f[3]) * int(f[4]))).reduce_by_key(add)


def plain_sales(path):
    totals = collections.defaultdict(int)
    for line in lines(path):
        f = line.split(",")
        if int(f[3]) > 2:
            totals[f[1]] += int(f[3]) * int(f[4])
    return totals.items()


REQUEST = re.compile(r'(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d+) (\d+)')


def sum_log(source):
    hits = source.map(lambda s: REQUEST.match(s)).filter(lambda m: m is not None)
    return hits.map(lambda m: (m.group(4), int(m.group(6)))).reduce_by_key(add)


def plain_log(path):
    totals = collections.defaultdict(int)
    for line in lines(path):
        if m := REQUEST.match(line):
            totals[m.group(4)] += int(m.group(6))
    return totals.items()


def sum_events(source):
    buys = source.filter(lambda r: r["kind"] == "buy")
    return buys.map(lambda r: (r["user"], r["cents"])).reduce_by_key(add)


def plain_events(path):
    totals = collections.defaultdict(int)
    for line in lines(path.with_name("events")):
        r = json.loads(line)
        if r["kind"] == "buy":
            totals[r["user"]] += r["cents"]
    return totals.items()


CORE = [
    Workload("word count", "text", count_words, plain_words),
    Workload("split CSV lines, sum by key", "sales", sum_sales, plain_sales),
    Workload("regex over a log, sum by URL", "log", sum_log, plain_log),
    Workload("JSON lines, sum by user", "events", sum_events, plain_events, "jsonl"),
]


def pairs(source):
    return source.map(lambda s: s.split("\t")).map(lambda f: (f[0], int(f[1])))


def plain_pairs(path):
    for line in lines(path):
        f = line.split("\t")
        yield f[0], int(f[1])


def grouped(items):
    groups = collections.defaultdict(list)
    for key, value in items:
        groups[key].append(value)
    return groups


def summed(items):
    totals = collections.defaultdict(int)
    for key, value in items:
        totals[key] += value
    return totals.items()


def two_sided(op):
    def steps(source):
        both = pairs(source)
        return getattr(both.filter(lambda p: p[1] < 500), op)(both.filter(lambda p: p[1] >= 500))

    def plain(path):
        left, right = collections.defaultdict(list), collections.defaultdict(list)
        for key, value in plain_pairs(path):
            (left if value < 500 else right)[key].append(value)
        if op == "union":
            return [(k, v) for side in (left, right) for k, vs in side.items() for v in vs]
        if op == "subtract_by_key":
            return [(k, v) for k, vs in left.items() if k not in right for v in vs]
        keys = (
            left if op in ("join", "left_join") else right if op == "right_join" else left | right
        )
        if op == "cogroup":
            return [(k, (left.get(k, []), right.get(k, []))) for k in keys]
        no_left = [None] * (op in ("right_join", "full_join"))
        no_right = [None] * (op in ("left_join", "full_join"))
        return [
            (k, (a, b)) for k in keys for a in left.get(k, no_left) for b in right.get(k, no_right)
        ]

    return Workload(op, "keyed", steps, plain)


def on_pairs(name, steps, plain, input="keyed"):
    return Workload(name, input, lambda s: steps(pairs(s)), lambda path: plain(plain_pairs(path)))


def first(pair):
    return pair[0]


SHUFFLES = [
    two_sided("join"),
    on_pairs("sort_by_key", lambda j: j.sort_by_key(), lambda ps: sorted(ps, key=first)),
    on_pairs(
        "group_by_key",
        lambda j: j.group_by_key().map_values(lambda vs: sorted(vs)),
        lambda ps: [(k, sorted(vs)) for k, vs in grouped(ps).items()],
    ),
    on_pairs("distinct", lambda j: j.keys().distinct(), lambda ps: {k for k, _ in ps}),
]


def on_few(name, steps, plain):
    """With 50,000 keys."""

    def plain_rows(path):
        return plain(((f := line.split(","))[1], int(f[4])) for line in lines(path))

    def rows(source):
        return source.map(lambda s: s.split(",")).map(lambda f: (f[1], int(f[4])))

    return Workload(name, "sales", lambda source: steps(rows(source)), plain_rows)


OPERATORS = [
    on_few("map", lambda j: j, list),
    on_few(
        "filter", lambda j: j.filter(lambda p: p[1] < 999), lambda ps: [p for p in ps if p[1] < 999]
    ),
    on_few("key_by", lambda j: j.key_by(first), lambda ps: [(p[0], p) for p in ps]),
    on_few("keys", lambda j: j.keys(), lambda ps: [k for k, _ in ps]),
    on_few("values", lambda j: j.values(), lambda ps: [v for _, v in ps]),
    on_few(
        "map_values",
        lambda j: j.map_values(lambda v: v // 9),
        lambda ps: [(k, v // 9) for k, v in ps],
    ),
    on_few(
        "flat_map_values",
        lambda j: j.flat_map_values(lambda v: divmod(v, 9)),
        lambda ps: [(k, x) for k, v in ps for x in divmod(v, 9)],
    ),
    on_few(
        "mapper, reducer",
        lambda j: j.mapper(lambda p: p).reducer(lambda k, vs: (k, sum(vs))),
        summed,
    ),
    on_few(
        "reducer, uncombined",
        lambda j: j.reducer(lambda k, vs: (k, sorted(vs)[len(vs) // 2])),
        lambda ps: [(k, sorted(vs)[len(vs) // 2]) for k, vs in grouped(ps).items()],
    ),
    on_few(
        "reduce_by_key",
        lambda j: j.reduce_by_key(max),
        lambda ps: [(k, max(vs)) for k, vs in grouped(ps).items()],
    ),
    on_few(
        "aggregate_by_key",
        lambda j: j.aggregate_by_key(
            (0, 0), lambda a, v: (a[0] + v, a[1] + 1), lambda a, b: (a[0] + b[0], a[1] + b[1])
        ),
        lambda ps: [(k, (sum(vs), len(vs))) for k, vs in grouped(ps).items()],
    ),
    on_few(
        "combine_by_key",
        lambda j: j.combine_by_key(
            lambda v: {v % 7}, lambda a, v: a | {v % 7}, lambda a, b: a | b
        ).map_values(len),
        lambda ps: [(k, len({v % 7 for v in vs})) for k, vs in grouped(ps).items()],
    ),
    on_few("count_by_key", lambda j: j.count_by_key(), lambda ps: summed((k, 1) for k, _ in ps)),
    on_few(
        "count_by_value",
        lambda j: j.values().count_by_value(),
        lambda ps: summed((v, 1) for _, v in ps),
    ),
    on_few(
        "sort_by", lambda j: j.sort_by(lambda p: -p[1]), lambda ps: sorted(ps, key=lambda p: -p[1])
    ),
    on_few("top", lambda j: j.top(10), lambda ps: heapq.nlargest(10, ps)),
    on_few("take", lambda j: j.take(10).count(), lambda ps: [len(list(itertools.islice(ps, 10)))]),
    on_few("sample", lambda j: j.sample(1.0).count(), lambda ps: [sum(1 for _ in ps)]),
    on_few("count", lambda j: j.count(), lambda ps: [sum(1 for _ in ps)]),
    on_few("reduce", lambda j: j.values().reduce(add), lambda ps: [sum(v for _, v in ps)]),
    on_few(
        "aggregate",
        lambda j: j.aggregate(0, lambda a, p: a + p[1], add),
        lambda ps: [sum(v for _, v in ps)],
    ),
    *map(
        two_sided, ["union", "left_join", "right_join", "full_join", "cogroup", "subtract_by_key"]
    ),
]


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        yield from csv.DictReader(file)


def by_country(source):
    return source.map(lambda r: (r["country"], int(r["qty"]))).reduce_by_key(add)


def plain_countries(path):
    return summed((r["country"], int(r["qty"])) for r in rows_of(path))


FORMATS = [
    Workload("CSV in", "table", by_country, plain_countries, "csv"),
    Workload("records in", "records", sum_events, plain_events, "records"),
    Workload(
        "whole files in",
        "small_files",
        lambda s: s.map_values(lambda text: len(text.split())),
        lambda path: [(f.name, len(f.read_text("utf-8").split())) for f in path.iterdir()],
        "files",
    ),
    *[OPERATORS[0]._replace(name=f"{kind} out", writes=kind) for kind in ("tsv", "csv", "records")],
]


def library(group, key):
    """Counts the log's lines by a key that the library group computes."""
    return Workload(
        group,
        "log",
        lambda s: s.map(lambda line: line.split()).map(key).count_by_value(),
        lambda path: collections.Counter(key(line.split()) for line in lines(path)).items(),
    )


STAMP, DIGITS = "[%d/%b/%Y:%H:%M:%S", re.compile(r"\d+")
GROUPS = [
    library("builtins", lambda f: f"{f[5].strip(chr(34)).lower()} {min(int(f[9]), 99):03}"),
    library("math", lambda f: math.floor(math.log2(int(f[9]) + 1))),
    library("re", lambda f: DIGITS.sub("N", f[6])),
    library("json", lambda f: json.loads(json.dumps(f[7:9]))[1]),
    library("datetime", lambda f: datetime.datetime.strptime(f[3], STAMP).minute),
    library("decimal", lambda f: str(round(decimal.Decimal(f[9]) / 1024))),
    library("statistics", lambda f: statistics.median([int(x) for x in f[0].split(".")])),
    library("itertools", lambda f: max(a + b for a, b in itertools.pairwise(f[8]))),
    library("functools", lambda f: functools.reduce(lambda a, c: a + ord(c), f[9], 0)),
    library("collections", lambda f: collections.Counter(f[0]).most_common(1)[0][0]),
    library("heapq", lambda f: "".join(heapq.nsmallest(2, f[9]))),
    library("unicodedata", lambda f: unicodedata.normalize("NFKC", f[8])),
    library("urllib", lambda f: urllib.parse.urlsplit(f[6]).path),
    library("base64", lambda f: base64.b64encode(f[8].encode()).decode()),
    library("hashlib", lambda f: hashlib.sha256(f[0].encode()).hexdigest()[:2]),
    library("ipaddress", lambda f: ipaddress.ip_address(f[0]).packed[1]),
    library("html", lambda f: html.escape(f[5])),
    library("csv", lambda f: next(csv.reader([f[11]]))[0]),
]


@functools.cache
def _regions():
    return {f"k{n:07}": n % 100 for n in range(0, 4_000_000, 4)}


def look_up(job):
    table = _regions()
    return job.map(lambda p: (table.get(p[0], -1), p[1])).reduce_by_key(add)


def plain_flawed(path):
    totals = collections.defaultdict(int)
    for line in lines(path):
        f = line.split("\t")
        try:
            value = int(f[1])
        except ValueError:
            continue
        totals[f[0]] += value
    return totals.items()


def plain_nested(path):
    records = map(json.loads, lines(path))
    return summed((r["user"]["address"]["country"], i["qty"]) for r in records for i in r["items"])


UNTUNED = [
    CORE[0]._replace(name="word count on source code", input="code"),
    CORE[0]._replace(name="non-ASCII text", input="foreign"),
    CORE[0]._replace(name="ten thousand small files", input="small_files"),
    CORE[0]._replace(name="one gzip file", input="gzip"),
    Workload("wide, quoted CSV", "wide", by_country, plain_countries, "csv"),
    Workload(
        "nested JSON",
        "nested",
        lambda s: s.flat_map(
            lambda r: [(r["user"]["address"]["country"], i["qty"]) for i in r["items"]]
        ).reduce_by_key(add),
        plain_nested,
        "jsonl",
    ),
    on_pairs(
        "one hot key",
        lambda j: j.group_by_key().map_values(lambda vs: sum(v * v for v in vs)),
        lambda ps: [(k, sum(v * v for v in vs)) for k, vs in grouped(ps).items()],
        "hot",
    ),
    on_pairs("all keys distinct", lambda j: j.reduce_by_key(add), summed, "distinct"),
    on_pairs(
        "million-entry table",
        look_up,
        lambda ps: (table := _regions()) and summed((table.get(k, -1), v) for k, v in ps),
    ),
    Workload(
        "1% bad records", "flawed", lambda s: pairs(s).reduce_by_key(add), plain_flawed, skips=True
    ),
]
