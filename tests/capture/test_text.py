import os
import types

import pytest

import exprser
from shipping import refusal, ship, underlined

SECRET = "of the caller"


def test_text_sees_names_and_the_library():
    assert ship("lambda x: math.floor(x) > n", names={"n": 5})(6.5) is True
    assert ship("lambda u: urllib.parse.urlparse(u).hostname")("http://a.b/c") == "a.b"
    assert ship("  lambda s: exprser.attempt(lambda: int(s), -1)\n")("x") == -1


def test_names_hide_the_library():
    assert ship("lambda x: len(x)", names={"len": lambda x: 7})([]) == 7


def test_text_never_sees_the_callers_scope():
    error = refusal("lambda x: x + SECRET")
    assert (error.code, underlined(error)) == ("unknown-name", "SECRET")


@pytest.mark.parametrize(
    "reach",
    [
        "json.codecs.sys.argv",
        "re.enum.sys.modules['os'].environ['PATH']",
        "statistics.sys.executable",
        "zoneinfo.TZPATH",
        "exprser.capture.text.MAX_NESTING",
        "json.loads.__globals__['__name__']",
        "config._hidden",
        "config.__class__.__name__",
        "config.module.environ['PATH']",
        "walker.gi_frame.f_globals['SECRET']",
        "'{0.__class__}'.format(config)",
        "'{0._hidden}'.format(config)",
        "operator.attrgetter('_hidden')(config)",
        "open('f')",
        "__import__('os')",
    ],
)
def test_text_cannot_reach_past_what_it_was_given(reach):
    config = types.SimpleNamespace(_hidden=1, module=os)
    refusal(f"lambda: {reach}", names={"config": config, "walker": (n for n in ())})


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("lambda x: " + " " * 200_000 + "x", "text-too-large"),
        ("lambda x: " + "(" * 150 + "x" + ")" * 150, "text-too-deep"),
        ("lambda x: f'{" + "[" * 150 + "x" + "]" * 150 + "}'", "text-too-deep"),
        ("lambda x: " + "-" * 50_000 + "x", "text-too-deep"),
        ("lambda x: " + "not " * 20_000 + "x", "text-too-deep"),
        ("lambda x: x" + "+1" * 40_000, "text-too-deep"),
        ("lambda x: x" + "[0]" * 30_000, "text-too-deep"),
        ("lambda x: x" + "+1" * 900, "too-deep"),
        ("lambda: (lambda f: f(f))(lambda f: f(f))", "recursion"),
        ("lambda: '" + "{0}" * 9000 + "'.format('" + "a" * 50_000 + "')", "payload-too-large"),
        ("", "bad-text"),
        ("x + 1", "bad-text"),
        ("lambda x: (", "bad-text"),
        ("lambda x, x: x", "bad-text"),
        ("lambda x: x\nimport os", "bad-text"),
        ("lambda x: \0", "bad-text"),
        ("lambda x: '\ud800'", "bad-text"),
        ("lambda x: " + "9" * 5000, "bad-text"),
        ("lambda x: [y for y in x if (y := 1)]", "bad-text"),
        ("lambda x: (yield x)", "unsupported-syntax"),
        ("lambda x: ...", "unsupported-syntax"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_bad_text_is_refused_by_its_cause(text, code):
    assert refusal(text).code == code


def test_brackets_in_strings_and_long_flat_displays_are_not_nesting():
    assert ship("lambda: '" + "(" * 500 + "'")() == "(" * 500
    assert ship("lambda: len([" + "-1, " * 5000 + "])")() == 5000


@pytest.mark.parametrize("start", ["(1, 1)", "math.pi", "'" + "a" * 1000 + "'"], ids=len)
def test_lambdas_that_double_a_constant_stay_as_small_as_their_text(start):
    text = "lambda: " + "(lambda s: " * 40 + "0" + ")((s, s))" * 39 + f")({start})"
    assert len(exprser.serialize(text)) < 3 * len(text)


def test_capture_does_no_arithmetic():
    assert len(exprser.serialize("lambda: 9 ** 9 ** 9 ** 9 + len('a' * 10 ** 12)")) < 200


def test_names_belong_to_text_alone():
    assert refusal(lambda x: x, names={"n": 1}).code == "bad-names"
    assert refusal("lambda x: x", names=["n"]).code == "bad-names"
    assert refusal(42).code == "not-a-function"
