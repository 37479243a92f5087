"""At least 99% of what ships with source ships without, and gives the same results.

Set EXPRSER_THOROUGH=1, and pass `-s`, for a larger sample and its figures.
"""

import ast
import contextlib
import os
import random
import sysconfig
from pathlib import Path
from types import CodeType

import pytest

import expressions
import exprser
import syntax_forms
from exprser import library
from exprser.capture.rebuild import rebuild
from shipping import effects

THOROUGH = bool(os.environ.get("EXPRSER_THOROUGH"))
SAMPLE = 3000 if THOROUGH else 300
VALUES = [0, 7, -2.5, "", "Ab c", b"x", None, (3, "k"), [2, 0, 1], {"a": 1, 0: "z"}]

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")


def assert_nearly_all(what, count, refused):
    print(f"\n{what}: {count - len(refused)} of {count}")
    assert count >= 50
    assert len(refused) <= count / 100, refused


def compare(what, cases):
    """Each case is a lambda's text, its names, and some calls."""
    count, refused = 0, []
    for text, names, calls in cases:
        try:
            from_text = exprser.deserialize(exprser.serialize(text, names=names))
        except exprser.CaptureError:
            continue
        count += 1
        try:
            rebuilt = exprser.deserialize(exprser.serialize(eval(text, dict(names))))
        except exprser.CaptureError:
            refused.append(text)
            continue
        for args in calls:
            assert effects(rebuilt, args) == effects(from_text, args), text
    assert_nearly_all(what, count, refused)


@pytest.fixture(scope="module")
def standard_lambdas():
    """The standard library's lambdas, as syntax and as code."""
    root = Path(sysconfig.get_path("stdlib"))
    nodes, codes = [], []
    for path in sorted(root.glob("**/*.py" if THOROUGH else "*.py")):
        if "site-packages" not in path.parts and b"lambda" in (text := path.read_bytes()):
            with contextlib.suppress(SyntaxError):
                codes += lambdas_in(compile(text, path, "exec"))
                nodes += [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Lambda)]
    return nodes, codes


def lambdas_in(code):
    if code.co_name == "<lambda>":
        yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from lambdas_in(constant)


def test_the_standard_librarys_lambdas_are_rebuilt_where_they_stand(standard_lambdas):
    _, codes = standard_lambdas
    refused = []
    for code in codes:
        try:
            rebuild(code)
        except exprser.CaptureError:
            refused.append(code)
    assert_nearly_all("standard library, rebuilt", len(codes), refused)


def test_the_standard_librarys_lambdas_give_the_same_results(standard_lambdas):
    scope = library.text_scope()
    rng = random.Random(0)

    def case(node):
        used = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
        arity = len(node.args.posonlyargs + node.args.args)
        calls = [tuple(rng.choices(VALUES, k=arity)) for _ in range(12)]
        return ast.unparse(node), {name: scope.get(name, 1) for name in used}, calls

    nodes, _ = standard_lambdas
    compare("standard library, shipped", map(case, nodes))


def test_generated_expressions_give_the_same_results():
    def case(rng):
        text = expressions.lambda_text(rng)
        return text, expressions.SCOPE, [expressions.arguments(rng) for _ in range(4)]

    compare("generated, shipped", (case(random.Random(seed)) for seed in range(SAMPLE)))


def test_every_form_and_layout_does_the_same_things_in_the_same_order():
    count, refused = 0, []
    for seed in range(SAMPLE):
        text = syntax_forms.random_lambda(seed)
        try:
            original = compile(syntax_forms.in_closure(text), "", "exec")
        except SyntaxError:
            continue
        count += 1
        try:
            proposal = ast.unparse(rebuild(next(lambdas_in(original))))
        except exprser.CaptureError:
            refused.append(text)
            continue
        rebuilt = compile(syntax_forms.in_closure(proposal), "", "exec")
        for truths in range(3):
            assert syntax_forms.behaviour(rebuilt, truths) == syntax_forms.behaviour(
                original, truths
            ), text
    assert_nearly_all("every form, rebuilt", count, refused)
