"""The verifier rejects code that the compiler must never write. Each case is such code."""

import ast
import os

import pytest

from exprser import PayloadError, Policy, library
from exprser.compile.guards import FieldGuard, MethodGuard, uncallable
from exprser.compile.verify import Program, execute

YEAR, OTHER = FieldGuard("year"), FieldGuard("gi_frame")
ENTRIES = [*map(library.entry, ("sorted", "map", "str", "str.lower", "math.sqrt", "str.encode"))]
GLOBALS = {
    "TYPE": type,
    "YEARS": YEAR.classes,
    "YEAR": YEAR.admit,
    "OTHER": OTHER.admit,
    "LOWER": MethodGuard("lower", library.methods("lower")).admit,
    "SUB": MethodGuard("sub", library.methods("sub")).admit,
    "FORGED": MethodGuard("lower", [library.entry("str.lower")._replace(run=eval)]).admit,
    "DATA": uncallable,
    "SORTED": sorted,
    "MAP": map,
    "STR": str,
    "ENCODE": str.encode,
    "SQRT": library.entry("math.sqrt").run,
    "ITER": iter,
    "GETATTR": getattr,
    "CWD": os.getcwd,
    "MEMBER": library.member,
}


def run(body, policy=Policy(), own=(), builtins=None):  # noqa: B008
    """Verifies `def v1(v2, v3): body`, with the capitals replaced by made-up globals."""
    module = ast.parse("def v1(v2, v3):\n    " + body.replace("\n", "\n    "))
    names = {name: f"g{at}" for at, name in enumerate(GLOBALS)}
    for node in ast.walk(module):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    namespace = {names[name]: value for name, value in GLOBALS.items()}
    namespace["__builtins__"] = builtins or {}
    execute(Program(module, namespace, ENTRIES, (), (), own), policy)
    return namespace["v1"]


def test_the_forms_that_the_compiler_writes_pass():
    assert run("return LOWER(v2)(v2)")("A", 0) == "a"
    assert run("def v4(v5): return -v5\nreturn SORTED(v2, key=v4)")([1, 2], 0) == [2, 1]
    assert run("return [*MAP(STR, v2)], SORTED(v2, key=DATA(v3))")([1], None) == (["1"], [1])
    assert run("return ENCODE(v2, 'utf-8')")("a", 0) == b"a"
    assert run("v2.append(v3)\nreturn v2", own=["v2"])([], 1) == [1]
    with pytest.raises(AttributeError):
        run("return (v2 if TYPE(v2) in YEARS else YEAR(v2)).year")(1, 0)


@pytest.mark.parametrize(
    "body",
    [
        "import os",
        "global g0",
        "g0 = v2",
        "return __builtins__",
        "return lambda: 0",
        "return [v4 for v4 in v2]",
        "with v2: pass",
        "class v4(v2): pass",
        "del v2[0]",
        "@v2\ndef v4(): pass",
        "raise v2",
        "return v2.year",
        "return v2.lower()",
        "v2.append(1)",
        "v2.year = 1",
        "return (v2 if TYPE(v2) in YEARS else YEAR(v2)).gi_frame",
        "return (v2 if TYPE(v2) in YEARS else OTHER(v2)).gi_frame",
        "return (v2 if TYPE(v3) in YEARS else YEAR(v2)).year",
        "return (v2 if TYPE(v2) not in YEARS else YEAR(v2)).year",
        "return (v2 if TYPE(v2) in v3 else YEAR(v2)).year",
        "return (v2 if TYPE(v2) in YEARS else YEAR(v2)).year()",
        "return v2()",
        "return v2[0]()",
        "return (STR if v3 else v2)(1)",
        "return TYPE(v2)()",
        "return TYPE('A', v2, v3)",
        "return ITER(v2, v3)",
        "return ITER(*v2)",
        "def v4(): pass\nv4 = v2\nreturn v4()",
        "def v4(): pass\nfor v4 in v2: v4()",
        "def v2(): pass\nreturn v2()",
        "return GETATTR(v2, v3)",
        "return CWD()",
        "return MEMBER(v2, v3)",
        "return FORGED(v2)(v2)",
        "return SORTED(v2, key=v3)",
        "return SORTED(v2, key=v3[0])",
        "return SORTED(v2, **v3)",
        "return MAP(*v2)",
        "return MAP(GETATTR, v2, v3)",
        "return MAP(MAP, v2, v3)",
        "return MAP(STR, v2, v3)",
        "return SUB(v2)(v2, v3, 'a')",
        "return ENCODE(v2, v3)",
        "return ENCODE(v2, 'bz2')",
        "return STR(*v2)",
    ],
)
def test_other_code_is_rejected(body):
    with pytest.raises(PayloadError, match="unverified-code"):
        run(body)


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("return SQRT(v2)", {"policy": Policy(groups=["builtins"])}),
        ("return v2", {"builtins": {"len": len}}),
        ("v2 = v3\nv2.append(1)", {"own": ["v2"]}),
        ("v2.clear()", {"own": ["v2"]}),
    ],
)
def test_groups_builtins_and_a_loops_own_parameters_are_checked(body, options):
    with pytest.raises(PayloadError, match="unverified-code"):
        run(body, **options)
