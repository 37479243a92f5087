import ast
import builtins
import math
import re

import pytest

import exprser
from exprser import wire
from exprser.capture.static import UNKNOWN, Definition, Source, check


def definition(text, **names):
    def resolve(name):
        return names.get(name, getattr(builtins, name, UNKNOWN))

    node = ast.parse(text).body[0]
    return Definition(getattr(node, "value", node), Source("job.py", text.split("\n")), resolve)


def test_a_static_check_gives_the_tree_that_serializing_would():
    def twice(x):
        return 2 * x

    config = {"limit": 3}
    names = {"twice": definition("def twice(x): return 2 * x"), "math": math, "config": config}
    checked = check(definition("lambda x: twice(math.sqrt(x)) > config['limit']", **names))
    assert not checked.unknown
    live = exprser.serialize(lambda x: twice(math.sqrt(x)) > config["limit"])
    assert wire.encode(checked.function) == live


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("x > args.limit", "args.limit"),
        ("x > CFG['limit']", "CFG['limit']"),
        ("clean(x, key=lambda y: y)", "clean"),
        ("np.linalg.norm(x)", "np.linalg.norm"),
        ("TABLE.get(x)", "TABLE"),
        ("sorted(x, key=rank)", "rank"),
        ("re.match(PATTERN, x)", "PATTERN"),
        ("TEMPLATE.format(x)", "TEMPLATE.format"),
        ("isinstance(x, Kind)", "Kind"),
    ],
)
def test_an_unknown_name_is_reported_and_not_refused(body, name):
    checked = check(definition(f"lambda x: {body}", re=re))
    assert [(found, span.line) for found, span in checked.unknown] == [(name, 1)]


def test_a_fault_beside_an_unknown_name_is_still_refused():
    with pytest.raises(exprser.CaptureError, match=r"job.py:1:17"):
        check(definition("lambda x: clean(open(x))"))
