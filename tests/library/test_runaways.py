"""Work that outgrows its input is stopped before it allocates; linear work never is."""

import decimal
import re
import tracemalloc

import pytest

import exprser
from exprser import library

BIG = 10**9
HUGE = decimal.Decimal("1e999999999")
TEXT = "a" * 100_000

RUNAWAYS = [
    ("sum([[0]] * n, [])", 200_000),
    ("sum([(0,)] * n, ())", 200_000),
    ("sum(range(n))", 10**12),
    ("list(range(n))", BIG),
    ("math.prod(range(1, n))", 10**6),
    ("math.prod(['ab', n])", BIG),
    ("math.factorial(n)", 10**7),
    ("math.comb(n, n // 2)", 10**7),
    ("math.perm(n)", 10**7),
    ("math.lcm(*range(1, n))", 10**6),
    ("math.isqrt(1 << n)", BIG),
    ("pow(7, n)", BIG),
    ("pow(7, 1 << n, (1 << n) + 1)", 100_000),
    ("operator.pow(7, n)", BIG),
    ("operator.mul([0], n)", BIG),
    ("operator.mul(n, 'ab')", BIG),
    ("operator.lshift(1, n)", 10**11),
    ("operator.mod('%*d', (n, 1))", BIG),
    ("operator.mod(n, 1.0)", "%.999999999f"),
    ("('%(k)s' * 10_000) % {'k': n}", TEXT),
    ("calendar.isleap(n)", "%999999999d"),
    ("format(1, n)", "999999999"),
    ("format(1.0, n)", ".999999999f"),
    ("format(1, n)", "٩٩٩٩٩٩٩٩٩"),
    ("bytes(n)", BIG),
    ("(1).to_bytes(n, 'big')", BIG),
    ("int.from_bytes(bytes(n), 'big')", 10**7),
    ("int('f' * n, 16)", 10**7),
    ("round(1, -n)", BIG),
    ("round(1 << 20_000, -n)", 3000),
    ("list(enumerate(range(100_000), 1 << n))", 300_000),
    ("int(n)", HUGE),
    ("round(n)", HUGE),
    ("math.floor(n)", HUGE),
    ("math.ceil(n)", HUGE),
    ("math.trunc(n)", HUGE),
    ("format(n, 'f')", HUGE),
    ("f'{n:.2f}'", HUGE),
    ("'%d' % n", HUGE),
    ("n.as_integer_ratio()", HUGE),
    ("statistics.mean([n, n])", HUGE),
    ("statistics.variance([n, n])", HUGE),
    ("statistics.quantiles([1, 2], n=n)", BIG),
    ("statistics.fmean(['ab'], [n])", BIG),
    ("'a'.ljust(n)", BIG),
    ("'a'.center(n)", BIG),
    ("b'a'.zfill(n)", BIG),
    ("'\\t'.expandtabs(n)", BIG),
    ("n.replace('a', n)", TEXT),
    ("n.replace('', n)", TEXT),
    ("n.join(n)", TEXT),
    ("n.join(c for c in n)", TEXT),
    ("n.translate({97: n})", TEXT),
    ("(n * 10).strip('b' * 1_000_000 + 'a')", TEXT),
    ("(n * 10).rfind('ab' + n)", TEXT),
    ("str(dict.fromkeys(range(100_000), n))", TEXT),
    ("re.sub('a', n, n)", TEXT[:20_000]),
    ("re.sub('.+', r'\\g<0>' * 10_000, n)", TEXT),
    ("re.match('.+', n).expand(r'\\g<0>' * 10_000)", TEXT),
    ("re.match('.+', n).group(*[0] * 10_000)", TEXT),
    ("re.findall('(?s)(?=(.*))', n)", TEXT),
    ("json.dumps([[1]], indent=n)", BIG),
    ("json.dumps([0] * 100_000, separators=(n, n))", TEXT),
    ("json.dumps(decimal.Decimal(n), default=lambda d: [d - 1, d - 1] if d else 0)", 60),
    ("re.sub('(?s)(?=(.*))', lambda m: m.group(1), n)", TEXT),
    ("statistics.linear_regression(['ab', 'ab'], [n, n], proportional=True)", BIG),
    ("datetime.date.min.strftime(n)", "%999999999Y"),
    (
        "datetime.time(tzinfo=datetime.timezone(datetime.timedelta(), n)).strftime('%Z' * 9999)",
        TEXT,
    ),
    ("list(collections.Counter(a=n).elements())", 10**12),
    ("list(itertools.repeat(0, n))", 10**12),
    ("sum(itertools.count(n))", 0),
    ("max(itertools.cycle(n))", "ab"),
    ("list(itertools.product(range(n), repeat=9))", 100),
    ("itertools.product('ab', repeat=n)", BIG),
    ("list(itertools.permutations(range(n)))", 100),
    ("itertools.combinations('ab', n)", BIG),
    ("itertools.combinations_with_replacement('ab', n)", BIG),
    ("itertools.tee('ab', n)", BIG),
    ("list(itertools.accumulate(n))", TEXT),
    ("str(list(itertools.zip_longest(n, '', fillvalue=n)))", TEXT),
    ("urllib.parse.urlencode({n: [0] * 100_000}, doseq=True)", TEXT),
    ("''.join(map(chr, range(0x4E00, n))).encode('punycode')", 0xD000),
    ("''.join(map(chr, range(0x4E00, n))).encode('idna')", 0xD000),
    ("unicodedata.normalize('NFC', '\\u0301\\u0316' * n)", 200_000),
    ("list(ipaddress.ip_network(n).hosts())", "::/0"),
    ("list(ipaddress.ip_network(n).subnets(64))", "::/0"),
    ("list(ipaddress.ip_network(n))", "::/0"),
    ("max(ipaddress.ip_network(n))", "::/0"),
]

# A small budget keeps the metered cases quick; the predicted ones are far past any budget.
POLICY = exprser.Policy(max_steps=20_000, max_output_bytes=16 << 20, input_multiple=2)


@pytest.mark.parametrize("constant", [False, True], ids=["argument", "constant"])
@pytest.mark.parametrize(("body", "operand"), RUNAWAYS, ids=[body for body, _ in RUNAWAYS])
def test_a_runaway_is_stopped_without_its_allocation(body, operand, constant):
    text, arguments = (f"lambda: {body}", ()) if constant else (f"lambda n: {body}", (operand,))
    tracemalloc.start()
    try:
        with pytest.raises(exprser.LimitError):
            payload = exprser.serialize(text, names={"n": operand})
            exprser.deserialize(payload, policy=POLICY)(*arguments)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40 << 20


def test_a_pattern_that_arrives_as_an_argument_is_checked():
    search = exprser.deserialize(exprser.serialize("lambda p, s: bool(p.search(s))"))
    assert search(re.compile("a+$"), "aa")
    with pytest.raises(exprser.ExprserError, match="exponential-pattern"):
        search(re.compile("(a+)+$"), "a" * 60 + "!")


@pytest.mark.parametrize(
    "body",
    [
        "s.replace('a', s[:3])",
        "s[:2].join(s.split())",
        "sorted(s.split(), key=len)",
        "s.upper().encode('utf-16').decode('utf-16')",
        "s.translate(str.maketrans('', '', string.punctuation))",
        "s.expandtabs(len(s[:4])).center(len(s) + 9)",
        "'%s and %s' % (s, s)",
        "re.sub(r'(\\w+)', r'<\\1>', s)",
        "re.sub('rare', s[:5000], s)",
        "re.findall(r'(?=(\\w+))', s)",
        "json.loads(json.dumps(s.split(), indent=2))",
        "collections.Counter(s.split()).most_common(3)",
        "statistics.mean(map(len, s.split()))",
        "math.prod(1.0 for _ in s.split())",
        "math.lcm(*map(len, s.split()))",
        "list(itertools.accumulate(map(len, s.split())))",
        "list(csv.reader(s.splitlines()))",
        "urllib.parse.unquote(urllib.parse.quote(s))",
        "unicodedata.normalize('NFKD', s)",
        "html.unescape(html.escape(s))",
        "base64.b64decode(base64.b64encode(s.encode()))",
    ],
)
def test_linear_work_on_an_input_far_larger_than_the_base_budget_is_not_refused(body):
    text = "a café, <and>\ta word\n" * 10_000
    policy = exprser.Policy(max_steps=1000, max_output_bytes=1000)
    function = exprser.deserialize(exprser.serialize(f"lambda s: {body}"), policy=policy)
    assert function(text) == eval(body, {**library.text_scope(), "s": text})


def test_a_huge_network_is_cheap_until_it_is_walked():
    text = (
        "lambda s: (n := ipaddress.ip_network(s), n.overlaps(n), n.subnet_of(n.supernet()),"
        " str(next(n.hosts())), len(list(n.subnets())))[1:]"
    )
    function = exprser.deserialize(exprser.serialize(text))
    assert function("2001:db8::/32") == (True, True, "2001:db8::1", 2)
