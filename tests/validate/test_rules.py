import re

import pytest

from exprser import PayloadError, Policy, wire
from exprser import tree as t
from exprser.load import load
from exprser.tree import Const as C
from exprser.tree import Var as V
from exprser.validate import Invalid, candidates, validate, validate_job
from sample_trees import POINT, function, row

X, Y, Z = V(0), V(1), V(2)
IDENTITY = t.Lambda((Y,), Y)
HELPER = function(X, "n")


def of(body):
    return function(body, "x", "y", "z")


def block(*effects):
    return t.Block(effects)


def each(element, source=X, target=Y):
    return t.Comprehension("list", (t.Loop(source, target, ()),), element)


def repeated(times, wrap, node=X):
    for _ in range(times):
        node = wrap(node)
    return node


def code_of(root, **settings):
    """How validation and the loader, which must agree, judge `root`."""
    policy, codes = Policy(**settings), []
    check = validate if isinstance(root, t.Function) else validate_job
    for judge in (lambda: check(root, policy), lambda: load(wire.encode(root), policy)):
        try:
            judge()
            codes.append(None)
        except PayloadError as error:
            codes.append(error.code)
    assert codes[0] == codes[1]
    return codes[0]


REFUSED = {
    "invalid-tree": [
        t.Star(X),
        IDENTITY,
        t.Return(X),
        row(block()),
        C([1]),
        t.Binary("and", X, X),
        t.Logic("or", (X,)),
        t.Compare(("<",), (X,)),
        t.Display("dict", ()),
        t.Format((C(1),)),
        t.Format((t.Hole(X, "", X),)),
        t.Comprehension("dict", (t.Loop(X, Y, ()),), t.Pair(None, Y)),
        t.Comprehension("list", (), X),
        t.IsInstance(X, ("type",)),
        t.Host("os.system()", ()),
        t.Build(t.RecordType("dataclass", "P", ("__class__",)), (X,)),
        t.Apply(HELPER, (), (t.Keyword("n", IDENTITY),)),
        t.Call("dict", (), (t.Keyword("a", X), t.Keyword("a", X))),
        t.Call("dict", (), (t.Keyword("class", X),)),
        t.Attempt(X, IDENTITY),
        Y,
        row(each(Y), Y),
        row(each(Y), each(Y)),
        each(Y, source=Y),
        each(X, target=X),
        each(X, target=t.Index(X, X)),
        each(X, target=t.Unpack((t.Star(Y), t.Star(Z)))),
        each(X, source=t.Let(X, (Z,))),
        each(t.Let(X, (Y,))),
        t.Call("map", (t.Lambda((Y,), t.Let(Y, (X,))), X)),
        t.Call("functools.reduce", (t.Lambda((Y, Y), Y), X)),
        t.Let(X, (t.Unpack((Y,)),)),
        block(t.Jump("break")),
        block(t.Fold(X, Y, (), (t.Jump("break"),))),
        block(t.Raise("", ())),
        block(t.Raise("SystemExit", ())),
        block(t.Try((), (), ())),
        block(t.Try((), (t.Handler(("MemoryError",), None, ()),), ())),
        block(row(t.Yield(X))),
    ],
    "unknown-function": [t.Call(name, (X,)) for name in ("eval", "getattr", "os.system", "")],
    "unknown-method": [t.Method(X, name, ()) for name in ("format", "__reduce__", "unlink")],
    "unknown-host-function": [t.Host("geo.country", (X,))],
    "bad-field": [t.Field(X, name) for name in ("__class__", "a.b", "\uff3f_class__", "ﬁ")],
    "identity-test": [t.Compare(("is",), (X, C(1))), t.Compare(("is", "is"), (C(None), X, X))],
    "bad-arguments": [
        t.Call("len", (X, X)),
        t.Call("str.upper", (t.Star(X),)),
        t.Call("map", (t.Star(X),)),
        t.Apply(HELPER, ()),
        t.Apply(HELPER, (X,), (t.Keyword("n", X),)),
        t.Build(POINT, (X,)),
    ],
    "bad-callback": [
        t.Call("list", (IDENTITY,)),
        t.Method(X, "get", (X, IDENTITY)),
        t.Call("map", (IDENTITY, X, X)),
        t.Call("map", (t.Star(X), IDENTITY)),
        t.Call("functools.reduce", (IDENTITY, X)),
    ],
    "exponential-pattern": [C(re.compile("(a+)+b"))],
    "too-nested": [block(repeated(11, lambda inner: t.Fold(X, Y, (inner,), ())))],
}


@pytest.mark.parametrize(
    ("code", "body"), [(c, b) for c, bodies in REFUSED.items() for b in bodies]
)
def test_a_tree_that_breaks_a_rule_is_refused(code, body):
    assert code_of(of(body)) == code


@pytest.mark.parametrize(
    "body",
    [
        row(each(t.Let(Y, (Z,))), Z),
        row(Y, t.Let(X, (Y,))),
        t.Call("map", (t.Lambda((Y, Z), Y), X, X)),
        t.Call("map", (IDENTITY, t.Star(X))),
        t.Call("filter", (C(None), X)),
        t.Apply(HELPER, (t.Star(X),)),
        t.Field(X, "_1"),
        block(repeated(10, lambda inner: t.Fold(X, Y, (inner,), ()))),
    ],
)
def test_a_tree_at_the_edge_of_a_rule_is_accepted(body):
    assert code_of(of(body)) is None


@pytest.mark.parametrize("names", [("a b",), ("x", "x"), ("x\u202e",), ("",)])
def test_parameters_have_distinct_plain_names(names):
    assert code_of(function(X, *names, arity=len(names))) == "invalid-tree"


def test_the_refusal_holds_the_offending_node():
    field = t.Field(X, "__dict__")
    with pytest.raises(Invalid) as caught:
        validate(of(row(X, field)), Policy())
    assert caught.value.node is field


def test_groups_limit_functions_and_the_owners_of_a_method():
    policy = Policy(groups=["builtins"])
    assert code_of(of(t.Call("math.sqrt", (X,))), groups=["builtins"]) == "group-not-allowed"
    assert code_of(of(t.Method(X, "isoformat", ())), groups=["builtins"]) == "group-not-allowed"
    assert {e.owner for e in candidates(t.Method(X, "split", (X,)), policy)} == {str, bytes}


def test_depth_and_nodes_are_limited_exactly():
    chain = of(repeated(9, lambda inner: t.Unary("-", inner)))
    assert code_of(chain, max_depth=10, max_nodes=11) is None
    assert code_of(chain, max_depth=9) == "too-deep"
    assert code_of(chain, max_nodes=10) == "too-many-nodes"


def test_items_of_constant_displays_are_not_counted_as_nodes():
    table = t.Dict(tuple(t.Pair(C(n), row(C("a"), t.Unary("-", C(n)))) for n in range(100)))
    assert code_of(of(t.Index(table, X)), max_nodes=5) is None
    assert code_of(of(row(X, *[C(1)] * 100)), max_nodes=50) == "too-many-nodes"


def test_a_tree_that_shares_its_nodes_is_refused_without_being_expanded():
    with pytest.raises(Invalid, match="too-many-nodes"):
        validate(of(repeated(90, lambda inner: t.Binary("+", inner, inner))), Policy())


def test_helpers_count_at_every_call_and_through_every_level():
    def doubled(helper):
        return function(t.Binary("+", t.Apply(helper, (X,)), t.Apply(helper, (X,))))

    def wrapped(helper):
        return function(t.Apply(helper, (X,)))

    assert code_of(repeated(10, doubled, HELPER)) is None
    assert code_of(repeated(40, doubled, HELPER)) == "too-many-nodes"
    assert code_of(repeated(100, wrapped, HELPER)) is None
    assert code_of(repeated(200, wrapped, HELPER)) == "too-deep"
    many = tuple(t.Step("map", (), (repeated(12, doubled, HELPER),), {}) for _ in range(10))
    assert code_of(many[:2]) is None
    assert code_of(many) == "too-many-nodes"


def test_a_step_reads_only_earlier_steps():
    assert code_of((t.Step("map", (0,), (), {}),)) == code_of(()) == "invalid-tree"


@pytest.mark.parametrize("name", ["gi_frame", "f_globals", "f_back", "tb_frame", "cr_code"])
def test_a_field_that_leads_to_a_frame_is_refused(name):
    with pytest.raises(Invalid, match="bad-field"):
        validate(t.Function("", 1, ("x",), t.Field(t.Var(0), name)), Policy())
