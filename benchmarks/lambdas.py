"""The lambdas that calls and loads are timed on, each with an argument of an everyday size."""

import collections
import datetime
import decimal
import functools
import itertools
import json
import math
import re
import string

import exprser

ORDER = {"qty": 3, "price": 19.5, "country": "de", "name": "Ada Lovelace", "tags": ["a", "b"]}
LINE = '10.0.0.7 - - [02/Jan/2027:10:00:00] "GET /shop/item?id=7 HTTP/1.1" 200 5120'
SENTENCE = "It is a truth universally acknowledged that a single man must be in want of a wife"
NUMBERS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
REQUEST = re.compile(r'(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d+) (\d+)')
RATES = {"de": 0.19, "fr": 0.2, "us": 0.07}
STOP = {"a", "is", "of", "in", "it", "that"}
TAGS = ["red", "green", "blue", "cyan"]
Sale = collections.namedtuple("Sale", "user qty price")


def with_tax(amount, country):
    return amount * (1 + RATES.get(country, 0))


@exprser.helper
def longest_run(numbers):
    best = run = previous = 0
    for number in numbers:
        if number > previous:
            run += 1
        else:
            run = 1
        best = max(best, run)
        previous = number
    return best


SCORE = "lambda r: r['qty'] * r['price'] * (0.9 if r['country'] == 'de' else 1.0) + len(r['name'])"

CASES = {
    "score a record": (eval(SCORE), ORDER),
    "compare a field": (lambda r: r["qty"] > 2 and r["country"] != "us", ORDER),
    "add two numbers": (lambda a, b: a + b, 2, 3),
    "test evenness": (lambda n: n % 2 == 0, 17),
    "make a pair": (lambda w: (w.lower(), 1), "Word"),
    "split into pairs": (lambda s: [(w, 1) for w in s.lower().split()], SENTENCE),
    "drop stop words": (lambda s: [w for w in s.split() if w not in STOP], SENTENCE),
    "parse a CSV line": (lambda s: (int((f := s.split(","))[0]), float(f[2])), "17,ada,19.5"),
    "match a log line": (lambda s: (m := REQUEST.match(s)) and (m[4], int(m.group(6))), LINE),
    "format a label": (lambda r: f"{r['name'].upper()}: {r['price']:.2f}", ORDER),
    "read a namedtuple": (lambda s: (s.user, s.qty * s.price), Sale("ada", 3, 19.5)),
    "call a helper": (lambda r: round(with_tax(r["price"], r["country"]), 2), ORDER),
    "scale a list": (lambda xs, k: [x * k for x in xs], NUMBERS, 2.5),
    "vector length": (lambda xs: math.sqrt(sum(x * x for x in xs)), NUMBERS),
    "top three": (lambda s: sorted(s.split(), key=lambda w: (-len(w), w))[:3], SENTENCE),
    "bigrams": (lambda ws: [(ws[i], ws[i + 1]) for i in range(len(ws) - 1)], SENTENCE.split()),
    "trigrams of a text": (lambda s: {s[i : i + 3] for i in range(len(s) - 2)}, SENTENCE),
    "fold": (lambda xs: functools.reduce(lambda a, b: a + b, xs, 0), NUMBERS),
    "parse JSON": (lambda s: json.loads(s).get("qty", 0), json.dumps(ORDER)),
    "weekday": (lambda s: datetime.date.fromisoformat(s).weekday(), "2027-01-02"),
    "helper with a loop": (longest_run, NUMBERS),
    "pairs of tags": (lambda tags: list(itertools.combinations(tags, 2)), TAGS),
    "variants": (lambda xs, ys: [f"{x}-{y}" for x, y in itertools.product(xs, ys)], TAGS, "sm"),
    "running total": (lambda xs: list(itertools.accumulate(xs)), NUMBERS),
    "key each value": (lambda k, xs: list(zip(itertools.repeat(k), xs)), "key", NUMBERS),
    "short nested loops": (lambda xs: [(a, b) for a in xs for b in xs if a < b], TAGS),
    "moving average": (lambda xs: [sum(xs[i : i + 3]) / 3 for i in range(len(xs) - 2)], NUMBERS),
    "shared words": (lambda xs, ys: [x for x in xs if x in ys], TAGS, SENTENCE.split()),
    "join": (lambda separator, words: separator.join(words), "|", TAGS),
    "pad": (lambda s, width: s.ljust(width) + "|", "Ada", 10),
    "drop punctuation": (lambda s: s.translate(str.maketrans("", "", string.punctuation)), LINE),
    "format a date": (lambda day: day.strftime("%b %Y"), datetime.date(2027, 1, 2)),
    "multiply a Decimal": (lambda price, qty: price * qty, decimal.Decimal("19.50"), 3),
}
