"""Nothing of the machine reaches a result: not its zone, locale, context or registries."""

import codecs
import csv
import datetime
import decimal
import locale
import sys
import time

import pytest

import exprser
from exprser.library import text_scope


def shipped(text):
    return exprser.deserialize(exprser.serialize(text))


@pytest.fixture
def tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    "body",
    [
        "datetime.datetime.fromtimestamp(0)",
        "datetime.datetime.fromtimestamp(0, tz=None)",
        "datetime.date.fromtimestamp(0)",
        "naive.timestamp()",
        "naive.astimezone(datetime.UTC)",
        "naive.replace(tzinfo=datetime.UTC).astimezone()",
        "naive.strftime('%s')",
        "naive.strftime('%-Z')",
        "format(naive, '%s')",
        "f'{naive:%s}'",
        "zoneinfo.ZoneInfo('localtime')",
        "email.utils.mktime_tz((2024, 1, 1, 0, 0, 0, 0, 1, -1, None))",
    ],
)
def test_the_local_time_zone_is_an_error_that_suggests_tz(body):
    with pytest.raises(exprser.ExprserError, match="tz=") as caught:
        shipped(f"lambda naive: {body}")(datetime.datetime(2024, 1, 1))
    assert caught.value.code == "local-time-zone"


def test_strptime_does_not_know_the_local_zone_by_name(tokyo):
    parse = shipped("lambda s: datetime.datetime.strptime(s, '%Y %Z').year")
    assert parse("2024 UTC") == 2024
    with pytest.raises(ValueError):
        parse("2024 JST")


def test_an_escaped_percent_is_no_directive():
    assert shipped("lambda d: d.strftime('%%s %Y')")(datetime.date(2024, 1, 1)) == "%s 2024"


@pytest.mark.parametrize("body", ["d.strftime('%B')", "f'{d:%a}'", "format(d.year, 'n')"])
def test_a_locale_is_an_error_only_once_it_is_set(body, monkeypatch):
    day = datetime.date(2024, 1, 1)
    function = shipped(f"lambda d: {body}")
    assert function(day) == eval(body, {"d": day})
    # Few machines have a second locale installed, so the answer to the query is replaced.
    monkeypatch.setattr(sys.modules[locale._setlocale.__module__], "setlocale", lambda _: "de_DE")
    with pytest.raises(exprser.ExprserError, match="local-locale"):
        function(day)


def test_decimal_methods_ignore_the_thread_context():
    function = shipped("lambda d: (d.sqrt(), d.quantize(decimal.Decimal(1)))")
    number = decimal.Decimal("2.5")
    expected = (number.sqrt(), number.quantize(decimal.Decimal(1)))
    with decimal.localcontext(prec=3, rounding=decimal.ROUND_UP):
        assert function(number) == expected


def test_a_registered_csv_dialect_is_unknown():
    csv.register_dialect("pipes", delimiter="|")
    read = shipped("lambda line, name: next(csv.reader([line], name))")
    try:
        assert read("a\tb", "excel-tab") == ["a", "b"]
        with pytest.raises(csv.Error):
            read("a|b", "pipes")
    finally:
        csv.unregister_dialect("pipes")


@pytest.mark.parametrize(
    "body", ["'a'.encode(name)", "b'a'.decode(name)", "str(b'a', name)", "bytes('a', name)"]
)
def test_a_codec_name_reaches_no_search_function_and_imports_nothing(body):
    asked = []
    search = asked.append
    function = shipped(f"lambda name: {body}")
    codecs.register(search)
    try:
        for name in ("mine", "uu", "mbcs"):
            with pytest.raises(LookupError):
                function(name)
    finally:
        codecs.unregister(search)
    assert not asked and "encodings.uu_codec" not in sys.modules
    assert function("Windows-1252") in ("a", b"a")


def test_a_registered_error_handler_is_never_called():
    codecs.register_error("exprser-test", lambda error: pytest.fail("called"))
    encode = shipped("lambda errors: 'é'.encode('ascii', errors)")
    assert encode("namereplace") == "é".encode("ascii", "namereplace")
    with pytest.raises(exprser.ExprserError, match="unknown-error-handler"):
        encode("exprser-test")


@pytest.mark.parametrize(
    "body",
    [
        "divmod(n, n >> 9000)",
        "operator.floordiv(n, n >> 9000), operator.mod(n, n >> 9000)",
        "round(n, -1999), math.isqrt(n), math.lcm(n, n >> 9000), math.gcd(n, n >> 9000)",
        "pow(n, 2, n >> 9000), math.comb(40_000, 9000), statistics.mean([n, n])",
    ],
)
def test_huge_ints_do_not_trip_over_the_empty_builtins(body):
    number = 7**10_000
    assert shipped(f"lambda n: ({body})")(number) == eval(body, {**text_scope(), "n": number})


@pytest.mark.parametrize(
    "body",
    [
        "datetime.datetime.fromtimestamp(x)",
        "datetime.date.fromtimestamp(x)",
        "x.astimezone(None)",
        "x.strftime('%s')",
        "zoneinfo.ZoneInfo('localtime')",
        "hashlib.new('shake_128', x)",
    ],
)
def test_a_call_that_is_sure_to_be_refused_is_refused_when_serializing(body):
    with pytest.raises(exprser.CaptureError) as caught:
        exprser.serialize(f"lambda x: {body}")
    assert caught.value.code in ("local-time-zone", "unknown-hash") and caught.value.span


@pytest.mark.parametrize(
    ("body", "argument"),
    [
        ("datetime.datetime.fromtimestamp(0, x)", None),
        ("datetime.datetime(2024, 1, 1).astimezone(x)", None),
        ("datetime.date(2024, 1, 1).strftime(x)", "%s"),
        ("zoneinfo.ZoneInfo(x)", "localtime"),
    ],
)
def test_the_local_time_zone_cannot_be_asked_for_by_the_data_either(body, argument):
    function = shipped(f"lambda x: {body}")
    with pytest.raises(exprser.ExprserError, match="local-time-zone"):
        function(argument)


@pytest.mark.parametrize("part", ["string", "regs", "re", "re.pattern"])
def test_a_match_has_all_of_its_parts(part):
    text = f"lambda s: re.search('(b)', s).{part}"
    assert shipped(text)("abc") == eval(text, dict(text_scope()))("abc")


@pytest.mark.parametrize("key", ["Europe", "a" * 300])
def test_an_error_about_a_zone_does_not_tell_where_zones_are_kept(key):
    with pytest.raises((OSError, KeyError)) as caught:
        shipped("lambda key: zoneinfo.ZoneInfo(key)")(key)
    assert "/" not in str(caught.value)


PRINTERS = [
    "repr(V)",
    "str([V])",
    'f"{V}"',
    "'%.30s' % (V,)",
    "'%s' % V",
    "json.dumps([V], default=str)",
    "urllib.parse.urlencode({'a': V})",
    "[str(kept := V), str(kept)]",
    "str(max(V, V, key=lambda _: 0))",
    "[kept := V, xs.index(kept)]",
    "{}[V]",
    "ipaddress.ip_address(V)",
]


@pytest.mark.parametrize(
    "value",
    [
        "map(str, xs)",
        "(x for x in xs)",
        "iter(xs)",
        "itertools.count(xs[0])",
        "list(itertools.groupby(xs))[0]",
        "[group for _, group in itertools.groupby(xs)]",
        "itertools.tee(xs)",
        "re.finditer('a', 'a')",
        "csv.reader(['a'])",
        "csv.DictReader(['a'])",
        "ipaddress.ip_network('10.0.0.0/30').hosts()",
        "numbers(xs)",
        "hashlib.md5(b'')",
        "hashlib.new('blake2b')",
        "collections.defaultdict(lambda: 0)",
    ],
)
def test_no_result_or_error_holds_an_address(value):
    @exprser.helper
    def numbers(xs):
        yield from xs

    for printer in PRINTERS:
        text = f"lambda xs: {printer.replace('V', value)}"
        function = exprser.deserialize(exprser.serialize(text, names={"numbers": numbers}))
        try:
            shown = repr(function([1, 2]))
        except (LookupError, ValueError, TypeError) as error:
            shown = str(error)
        assert "0x" not in shown, text


def test_a_value_that_is_kept_works_as_the_original_does():
    text = "lambda b: [(h := hashlib.md5(b)).hexdigest(), h.digest(), next(i := iter(b)), [*i]]"
    assert shipped(text)(b"abc") == eval(text, dict(text_scope()))(b"abc")


@pytest.mark.parametrize(
    "body",
    [
        "str(x).upper",
        "re.compile('a').groupindex",
        "collections.defaultdict(int).default_factory",
        "hashlib.md5(x).name",
        "[h := hashlib.md5(), h.update(x)]",
    ],
)
def test_an_attribute_that_could_only_fail_is_refused_when_serializing(body):
    with pytest.raises(exprser.CaptureError, match="not-in-library"):
        exprser.serialize(f"lambda x: {body}")
