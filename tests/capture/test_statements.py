# ruff: noqa: RET502, RET503, RET504, RET505
import itertools
import json
import re

import pytest

import exprser
from exprser import helper
from shipping import agrees, refusal

CONFIG = {"scale": 2, "db": {"port": 5, "password": "hunter2"}}
SEEN = []


@helper
def assignments(xs):
    """A docstring is dropped."""
    first, *rest = xs
    a = b = first
    total: int = 0
    a, b = b + 1, a
    total += a * b
    return total, rest


@helper
def branches(xs):
    if not xs:
        return "empty"
    elif len(xs) == 1:
        label = "one"
    elif xs[0] == 0:
        return
    elif xs[0] == 3:
        pass
    else:
        label = "many"
    return label


@helper
def loops(xs):
    counts, out = {}, []
    for x in xs:
        if x == 0:
            continue
        if x == "x":
            break
        counts[x] = counts.get(x, 0) + 1
        counts[x] += 1
        out.append(x)
    else:
        out.append("end")
    return max(counts, key=counts.get), out


@helper
def while_loops(xs):
    _, rest, out = "kept", list(xs), []
    while rest and (x := rest.pop()) != "x":
        if x == 0:
            continue
        while True:
            x, digit = divmod(x, 2)
            out.append(digit)
            if x <= 0:
                break
    return out, _, digit


@helper
def generator(xs):
    for x in xs:
        if x == 0:
            return
        yield 6 // x
    yield from xs


@helper
def handlers(xs):
    try:
        value = 6 // xs[0]
    except (IndexError, json.JSONDecodeError) as e:
        return f"bad: {e}" + str(e) + "{}".format(e)
    except ZeroDivisionError as e:
        raise ValueError("zero") from e
    except TypeError as e:
        if xs:
            raise
        raise e
    else:
        return value


@helper
def catches_everything(xs):
    try:
        return xs[1] + 1
    except:  # noqa: E722
        raise KeyError from None


@helper
def inner_functions(xs):
    size = len(xs)

    def scaled(x):
        y = x * size
        return y

    shifted = lambda x: scaled(x) + size
    return [shifted(x) for x in xs], sorted(xs, key=scaled), sorted(xs, key=shifted)


@helper
def local_constants(xs):
    pattern = r"\d+"
    template = "{}:{}"
    database = CONFIG["db"]
    return template.format(re.findall(pattern, str(xs)), database["port"])


@helper
def constant_set_late(xs):
    if not xs:
        return text  # noqa: F821
    text = "late"
    return text


@pytest.mark.parametrize(
    "function",
    [
        assignments,
        branches,
        loops,
        while_loops,
        generator,
        handlers,
        catches_everything,
        inner_functions,
        local_constants,
        constant_set_late,
    ],
)
def test_a_helper_gives_pythons_answers(function):
    inputs = [], [1], [0, 1], [3, 2, 3], [1, 2, 0], ["x", 1], None
    assert b"hunter2" not in agrees(function, *inputs)
    agrees(lambda xs: function(xs), *inputs)


def test_assert_raises_as_it_does_locally(tmp_path):
    text = "@helper\ndef f(x):\n    assert x > 0, f'{x} is small'\n    return x\n"
    (tmp_path / "checked.py").write_text(text)
    names = {"helper": helper}
    exec(compile(text, tmp_path / "checked.py", "exec"), names)
    agrees(names["f"], 1, 0, None)


def test_the_tree_is_linear_in_the_source(tmp_path):
    def size(count):
        steps = "".join(f"    if x > {n}:\n        x = x + x\n" for n in range(count))
        path, names = tmp_path / f"steps{count}.py", {"helper": helper}
        path.write_text(f"@helper\ndef f(x):\n{steps}    return x\n")
        exec(compile(path.read_text(), path, "exec"), names)
        return len(exprser.serialize(names["f"]))

    assert size(100) < 2.1 * size(50)


@helper
def uses_while_else(x):
    while x:  # here
        x -= 1
    else:
        return x


@helper
def uses_finally(x):
    try:
        x += 1
    finally:
        x = 0  # here


@helper
def uses_with(x):
    with x:  # here
        return 1


@helper
def imports(x):
    import math  # here

    return math.sqrt(x)


@helper
def recurses(x):
    if x:
        return recurses(x - 1)  # here


@helper
def changes_a_global(x):
    SEEN.append(x)  # here
    return x


@helper
def stores_into_a_global(x):
    CONFIG["last"] = x  # here
    return x


@helper
def returns_its_error(x):
    try:
        return int(x)
    except ValueError as e:
        return e  # here


@helper
def outlives_its_handler(x):
    try:
        return int(x)
    except ValueError as e:
        x = str(e)
    return str(e)  # noqa: F821  # here


@helper
def raises_its_own_error(x):
    if x:
        raise exprser.LimitError("steps", x)  # here


@helper
def reads_a_changing_variable(x):
    def each():
        yield x

    lazy = each()  # here
    x = 0
    return list(lazy)


@helper
def receives(x):
    y = yield x  # here
    yield y


@helper
def prints(x):
    print(x)  # here
    return x


@pytest.mark.parametrize(
    "function",
    [
        uses_while_else,
        uses_finally,
        uses_with,
        imports,
        recurses,
        changes_a_global,
        stores_into_a_global,
        returns_its_error,
        outlives_its_handler,
        raises_its_own_error,
        reads_a_changing_variable,
        receives,
        prints,
    ],
)
def test_what_cannot_be_lowered_exactly_is_refused_at_its_line(function):
    assert refusal(function).span.text.endswith("# here")


def test_the_mark_does_not_pass_to_a_wrapper():
    import functools

    @functools.wraps(assignments)
    def wrapper(xs):
        result = assignments(xs)
        return result

    assert refusal(wrapper).code == "statement-body"


@helper
def spliced(case):
    xs, start, stop, items = case
    same = xs
    xs[start:stop] = items
    del xs[1:2]
    xs[:0] = xs
    return same


def test_slices_are_assigned_and_deleted_as_python_does():
    shipped, bounds = exprser.deserialize(exprser.serialize(spliced)), (None, -9, -1, 0, 2, 9)
    for start, stop, items in itertools.product(bounds, bounds, ("", "ab", {7: 8})):
        xs = [0, 1, 2, 3]
        assert shipped((xs, start, stop, items)) == spliced((xs.copy(), start, stop, items))
        assert xs == [0, 1, 2, 3]
    for case in (((1,), 0, 1, []), ("a", 0, 1, ""), ([1], 0.0, 1, []), ([1], 0, 1, 5)):
        for function in (spliced, shipped):
            with pytest.raises(TypeError):
                function(case)
