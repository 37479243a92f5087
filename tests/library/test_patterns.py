import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser import ExprserError
from exprser.library import patterns
from shipping import code_of

WORDS = "|".join(f"{a}{b}{c}x" for a in "abcdefghij" for b in "klmno" for c in "pqrst")

EXPONENTIAL = [
    r"(a+)+$",
    r"(a*)*b",
    r"(a|a)*$",
    r"(a|aa)+$",
    r"(a|ab|b)*c",
    r"^(\w+\s?)*$",
    r"(x+x+)+y",
    r"(.*)*x",
    r"(\d+|\w+)*!",
    r"(\w|\d\d)+!",
    r"(?i)(ab|AB)+$",
    r"(?i:k|\u212a\u212a)+$",
    r"(?s)(.|\n)*x",
    r"([\u0100-\u0700]x|\dx)+$",
    r"^(([a-z])+.)+[A-Z]([a-z])+$",
    r"^([a-zA-Z0-9])(([\-.]|[_]+)?([a-zA-Z0-9]+))*(@){1}[a-z0-9]+[.]{1}[a-z]{2,3}$",
    r'"(\\.|[^"])*"',
    r"(a{1,2})+$",
    r"(a{2,})+$",
    r"(a+){2,}$",
    r"(a+?)+?$",
    r"(.*a){20}",
    r"(a?){30}a{30}",
    r"(a?){1000}b",
    r"(a|a){40}b",
    r"(a{1,10}){1,20}b",
    r"(a{1,100}){1,100}b",
    "a?" * 30 + "a" * 30,
    "(?:a|.)" * 30 + "c",
    "(?:|)" * 40 + "$",
    r"((a?)*b)*$",
    r"(?:(?:\b)+){30}c",
    r"(?:(?:(?=ab))*){30}c",
    r"(?:.(?:){2,})+c",
    "a" + "(?:|)" * 40 + "$b",
    r"(?=(a+)+$)",
    r"(?>(a+)+$)",
    r"(ab)(?:\1|ab)*$",
    r"(a)?(?(1)(b+)+$|c)",
    r"(?x) ( a + ) + $",
    rb"(a+)+$",
]

LINEAR = [
    r"",
    r"\w+",
    r"\s+",
    r"\b\w+\b",
    r"[^\w\s]",
    r"[A-Za-z']+",
    r"#.*$",
    r"\d{4}-\d\d-\d\d",
    r"(\d{1,3}\.){3}\d{1,3}",
    r"^(?:(?:25[0-5]|2[0-4]\d|[01]?\d\d?)\.){3}(?:25[0-5]|2[0-4]\d|[01]?\d\d?)$",
    r"^([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}$",
    r'^(\S+) (\S+) (\S+) \[([\w:/]+\s[+\-]\d{4})\] "(\S+) (\S+) (\S+)" (\d{3}) (\d+)',
    r"^[\w.+-]+@[\w-]+(\.[\w-]+)+$",
    r'^"(?:[^"]|"")*"$',
    r'^"(?:[^"\\]|\\.)*"',
    r"^(\w+\s)*$",
    r"^(\w+(\s|$))*$",
    r"^(\b\w+\b\s*)+$",
    r"^(\w++\s?)*$",
    r"^((?>a+))+$",
    r"^([a-f0-9]{32})+$",
    r"^(?:[^,]*,){20}",
    r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$",
    r"\w+(?:-\w+)*",
    r"(\w)\1",
    r"[\u4e00-\u9fff]+|[а-яё]+",
    r"(?<=@)\w+",
    rf"\b(?:{WORDS})\b",
    rf"^(?:{WORDS})+$",
    rb"^[\x80-\xff]+$",
]

POLYNOMIAL = [
    r".*error.*timeout",
    r"\s+$",
    r"\d+x",
    r"^a*a*b",
    r"^.*.*.*.*=",
    r"^(.*?),(.*?),(.*?)$",
    "^" + ",".join(["(.*?)"] * 30) + "$",
    r"^(.*,){5}x",
    r',(?=(?:[^"]*"[^"]*")*[^"]*$)',
    r"^(11+)\1+$",
    r"<[^>]+>",
    r"[\w.+-]+@[\w-]+\.[\w.-]+",
]


def short(source):
    return ascii(source)[:50]


@pytest.mark.parametrize("source", EXPONENTIAL, ids=short)
def test_exponential_backtracking_is_refused(source):
    assert code_of(patterns.check, source, 0) == "exponential-pattern"


@pytest.mark.parametrize("source", LINEAR, ids=short)
def test_everyday_patterns_are_linear(source):
    assert patterns.check(source, 0) == "linear"


@pytest.mark.parametrize("source", POLYNOMIAL, ids=short)
def test_polynomial_backtracking_is_reported(source):
    assert patterns.check(source, 0) == "polynomial"


def test_the_method_decides_whether_restarting_and_failing_count():
    assert patterns.check(r"(\d+)ms", 0, "findall") == "polynomial"
    assert patterns.check(r"(\d+)ms", 0, "match") == "linear"
    assert patterns.check(r"\d+\w+", 0, "match") == "linear"
    assert patterns.check(r"\d+\w+", 0, "fullmatch") == "polynomial"


def test_flags_change_the_verdict():
    assert patterns.check(r"^(.|\n\n)*$", 0) == "linear"
    assert code_of(patterns.check, r"^(.|\n\n)*$", re.DOTALL) == "exponential-pattern"


@pytest.mark.parametrize(
    "source",
    [
        "a" * 70_000,
        "(?:" * 200 + "a" + ")?" * 200,
        "(" * 5000 + ")" * 5000,
        "((?:){1000}){1000}",
        "(?i)" + r"[\x00-\uffff]" * 100,
        "(?=(.*))" * 50,
        "(?:" + "|".join(f"{n}x" for n in range(5000)) + ")+",
        "(aa)" + "".join(f"(\\{n}\\{n})" for n in range(1, 40)),
        "a?" * 20_000,
    ],
    ids=short,
)
def test_a_pattern_too_large_to_judge_is_refused(source):
    assert code_of(patterns.check, source, 0) == "pattern-too-large"


@pytest.mark.parametrize("source", ["(", "a{2,1}", "(?<=a+)b", r"\9", "a{99999999999}", "(?au)a"])
def test_an_invalid_pattern_is_refused(source):
    assert code_of(patterns.check, source, 0) == "invalid-pattern"


@pytest.mark.parametrize(
    ("source", "flags"), [(b"a", re.LOCALE), (b"(?L)a", 0), (b"(?L:a)", 0), ("a", re.DEBUG)]
)
def test_flags_that_read_the_locale_or_print_are_refused(source, flags):
    assert code_of(patterns.check, source, flags) == "pattern-flag"


ATOMS = st.sampled_from(["a", "b", "[ab]", ".", "", r"\b", "$", "(?!b)", "(?=ab)"])
SUFFIXES = st.sampled_from(["*", "+", "?", "*?", "++", "{2}", "{1,3}", "{2,}"])
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("(?:{}){}".format, inner, SUFFIXES),
    ),
    max_leaves=6,
)


@settings(max_examples=400)
@given(PATTERNS, SUFFIXES)
def test_an_accepted_pattern_finishes_on_texts_that_pump_it(body, suffix):
    # The oracle is `re`: with two ways per round, 2**60 attempts would never end.
    source = f"(?:{body}){suffix}c"
    try:
        verdict = patterns.check(source, 0)
    except ExprserError as error:
        assert error.code == "exponential-pattern"
        return
    rounds = 60 if verdict == "linear" else 6
    for unit in ("a", "b", "ab", "aab", "a "):
        assert re.search(source, unit * rounds) is None
