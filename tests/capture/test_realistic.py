"""Functions of the kinds that PySpark jobs are made of, and the standard library's own lambdas."""

import ast
import base64
import bisect
import builtins
import csv
import hashlib
import heapq
import html
import ipaddress
import itertools
import json
import math
import re
import statistics
import string
import sysconfig
import unicodedata
import warnings
from collections import Counter, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import reduce
from operator import add, itemgetter
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlparse
from zoneinfo import ZoneInfo

import pytest

import exprser
from exprser.capture.static import UNKNOWN, Definition, Source, check
from shipping import agrees_on, outcome

STOP = {"the", "a", "of"}
HEADER = "id,name,price"
MONTHS = {"Jan": 1, "Aug": 8}
LOG = re.compile(r'^(\S+) \S+ \S+ \[([^\]]+)\] "(\S+) (\S+) [^"]*" (\d{3}) (\S+)')
CENTERS = [(0.0, 0.0), (5.0, 5.0)]
BINS = [10, 100]
Access = namedtuple("Access", "host time method url status size")

TEXT = "The Art of  Cafés, &amp; the art!"
CSV = '7,"Smith, J",19.90'
LINE = '10.0.0.1 - - [01/Aug/1995:00:00:01 -0400] "GET /a%20b?q=1 HTTP/1.0" 200 -'
JSON = '{"user": {"id": 7}, "tags": ["a", "b"], "stars": 4.5, "ts": 1700000000}'
ROW = json.loads(JSON)
GROUP = ("k", [3, 1, 2, 3])
ACCESS = Access("h", datetime(1995, 8, 1, 5), "GET", "/a.gif", 404, 10)


def distance(p, q):
    return math.sqrt(sum((a - b) ** 2 for a, b in zip(p, q)))


def tokens(text):
    return [w for w in re.split(r"\W+", text.lower()) if w and w not in STOP]


@exprser.helper
def parse_log(line):
    match = LOG.search(line)
    if match is None:
        return line, 0
    size = 0 if match.group(6) == "-" else int(match.group(6))
    s = match.group(2)
    time = datetime(int(s[7:11]), MONTHS[s[3:6]], int(s[0:2]), int(s[12:14]))
    return Access(match[1], time, match[3], match[4], status=int(match[5]), size=size), 1


@exprser.helper
def closest(point):
    best, least = 0, float("+inf")
    for i in range(len(CENTERS)):
        d = distance(point, CENTERS[i])
        if d < least:
            best, least = i, d
    return best


@exprser.helper
def contributions(urls, rank):
    count = len(urls)
    for url in urls:
        yield url, rank / count


@exprser.helper
def frequencies(words):
    counts = {}
    for word in words:
        if word in counts:
            counts[word] += 1
        else:
            counts[word] = 1
    return {word: n / len(words) for word, n in counts.items()}


@exprser.helper
def cosine(pairs):
    xx = yy = xy = 0
    for x, y in pairs:
        xx += x * x
        yy += y * y
        xy += x * y
    size = math.sqrt(xx) * math.sqrt(yy)
    return (xy / size if size else 0), len(pairs)


@exprser.helper
def safe_json(line):
    try:
        record = json.loads(line)
        return [(record["user"]["id"], record.get("stars", 0))]
    except (ValueError, KeyError):
        return []


@exprser.helper
def unique(items):
    seen, out = set(), []
    for item in items:
        if item not in seen:
            seen.add(item)
            out.append(item)
    out.sort(reverse=True)
    return out


@exprser.helper
def by_initial(words):
    groups = {}
    for word in words:
        groups.setdefault(word[0], []).append(word)
    return groups


@exprser.helper
def enrich(row):
    out = dict(row)
    out["day"] = datetime.fromtimestamp(row["ts"], UTC).date().isoformat()
    out.pop("ts")
    return out


@exprser.helper
def clean(text):
    text = text.strip().lower()
    for mark in string.punctuation:
        text = text.replace(mark, "")
    return text


FUNCTIONS = [
    (lambda line: line.split(" "), TEXT),
    (lambda line: [(w.strip(".,!").lower(), 1) for w in line.split() if len(w) > 2], TEXT),
    (lambda line: line != HEADER and not line.startswith("#"), TEXT),
    (lambda line: line.translate(str.maketrans("", "", string.punctuation)), TEXT),
    (lambda line: re.sub(r"[^a-z0-9\s]", "", line.lower()).strip(), TEXT),
    (lambda line: re.compile(r"\W+", re.UNICODE).split(line.lower()), TEXT),
    (lambda line: "".join(filter(str.isalpha, line)), TEXT),
    (lambda line: "".join(c for c in line if c in string.ascii_letters), TEXT),
    (lambda line: unicodedata.normalize("NFKD", line).encode("ascii", "ignore").decode(), TEXT),
    (lambda line: html.unescape(line).title(), TEXT),
    (lambda line: list(zip(tokens(line), tokens(line)[1:])), TEXT),
    (lambda line: Counter(tokens(line)).most_common(2), TEXT),
    (lambda line: [(w, i) for i, w in enumerate(line.split())], TEXT),
    (lambda line: any(word in line for word in ("art", "ERROR")), TEXT),
    (lambda line: hashlib.md5(line.encode("utf-8")).hexdigest()[:8], TEXT),
    (lambda line: base64.b64encode(line.encode()).decode(), TEXT),
    (lambda line: ("".join(sorted(line)), line[::-1]), TEXT),
    (lambda line: frequencies(tokens(line)), TEXT),
    (lambda line: by_initial(tokens(line)), TEXT),
    (lambda line: next(csv.reader([line])), CSV),
    (lambda line: dict(zip(HEADER.split(","), next(csv.reader([line], delimiter=",")))), CSV),
    (lambda line: (int(line.split(",")[0]), float(line.split(",")[-1])), CSV),
    (lambda line: (Decimal(line.rsplit(",", 1)[1]) * 3).quantize(Decimal("0.1")), CSV),
    (lambda line: tuple(map(int, re.findall(r"\d+", line))), CSV),
    (lambda line: (m.group(1), int(m.group(5))) if (m := LOG.match(line)) else None, LINE),
    (lambda line: datetime.strptime(line.split("[")[1][:26], "%d/%b/%Y:%H:%M:%S %z").hour, LINE),
    (lambda line: parse_qs(urlparse(unquote(line.split()[6])).query), LINE),
    (lambda line: ipaddress.ip_address(line.split()[0]).is_private, LINE),
    (lambda line: json.loads(line)["user"]["id"], JSON),
    (lambda s: parsedate_to_datetime(s).astimezone(UTC).isoformat(), "1 Jan 2001 10:00 -0800"),
    (lambda s: (date.fromisoformat(s) + timedelta(days=30)).strftime("%Y-%m"), "2020-01-15"),
    (lambda s: (date.fromisoformat(s) - date(2020, 1, 1)).days // 7, "2020-01-15"),
    (lambda r: datetime.fromtimestamp(r["ts"], ZoneInfo("Asia/Tokyo")).weekday(), ROW),
    (lambda r: [(tag, r["stars"]) for tag in r.get("tags") or []], ROW),
    (lambda r: {**r, "good": r["stars"] >= 4}, ROW),
    (lambda r: {k: v for k, v in r.items() if isinstance(v, (int, float))}, ROW),
    (lambda r: json.dumps(r, sort_keys=True, ensure_ascii=False), ROW),
    (lambda r: "stars" in r and r["stars"] is not None, ROW),
    (lambda r: list(itertools.combinations(sorted(r["tags"]), 2)), ROW),
    (lambda log: ((log.time.day, log.host), 1), ACCESS),
    (lambda log: log.status == 404 and log.url.endswith((".gif", ".jpg")), ACCESS),
    (lambda log: log._replace(size=0)._asdict(), ACCESS),
    (lambda log: ",".join(str(field) for field in log), ACCESS),
    (lambda kv: (kv[0], sum(kv[1]) / float(len(kv[1]))), GROUP),
    (lambda kv: (kv[0], sorted(set(kv[1]), reverse=True)[:2]), GROUP),
    (lambda kv: (statistics.mean(kv[1]), round(statistics.stdev(kv[1]), 2)), GROUP),
    (lambda kv: heapq.nlargest(2, enumerate(kv[1]), key=itemgetter(1)), GROUP),
    (lambda kv: max(set(kv[1]), key=kv[1].count), GROUP),
    (lambda kv: [(k, len(list(g))) for k, g in itertools.groupby(sorted(kv[1]))], GROUP),
    (lambda kv: reduce(lambda a, b: a * b, kv[1], 1) + reduce(add, kv[1]), GROUP),
    (lambda kv: "%s\t%.2f" % (kv[0], kv[1][0]), GROUP),
    (lambda kv: "{}\t{:,.1f}".format(kv[0], sum(kv[1])), GROUP),
    (lambda kv: f"{kv[0]:<5}{len(kv[1]):03d}", GROUP),
    (lambda kv: contributions(kv[1], 0.85), GROUP),
    (lambda kv: unique(kv[1]), GROUP),
    (lambda kv: cosine(list(zip(kv[1], reversed(kv[1])))), GROUP),
    (lambda n: (bisect.bisect(BINS, n), math.log10(1000 / (1 + n)), divmod(n, 7)), 42),
    (lambda p: (closest(p), (p, 1)), (4, 4)),
    (lambda p: min(range(len(CENTERS)), key=lambda i: distance(p, CENTERS[i])), (1, 1)),
    (lambda a, b: (a[0] + b[0], a[1] + b[1]), (1, 2), (3, 4)),
    (lambda a, b: a if a[1] > b[1] else b, (1, 2), (3, 4)),
    (lambda a, b: [x + y for x, y in zip(a, b)], (1, 2), (3, 4)),
    (lambda a, b: len(set(a) & set(b)) / len(set(a).union(b)), (1, 2), (2, 4)),
    (lambda a, b: dict(Counter(a) + Counter(b)), {"a": 1}, {"a": 2}),
    (lambda acc, x: acc + [x], [1], 2),
    (parse_log, LINE),
    (safe_json, JSON),
    (enrich, ROW),
    (clean, TEXT),
]


@pytest.mark.parametrize("case", FUNCTIONS, ids=lambda case: case[0].__code__.co_firstlineno)
def test_what_people_write_ships_with_pythons_answers(case):
    function, *args = case
    assert isinstance(outcome(function, *args), str)
    agrees_on(function, args, [None] * len(args), [""] * len(args))


def test_no_lambda_of_the_standard_library_crashes_lowering():
    shipped = 0
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        text = path.read_text("utf-8")
        if "lambda" not in text:
            continue
        source = Source(str(path), text.split("\n"))
        with warnings.catch_warnings(action="ignore"):
            lambdas = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Lambda)]
        for node in lambdas:
            try:
                check(Definition(node, source, lambda name: getattr(builtins, name, UNKNOWN)))
                shipped += 1
            except exprser.CaptureError as error:
                assert error.span.text and error.hint
    assert shipped > 20
