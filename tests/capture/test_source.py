import importlib.util
import math
import sys

import exprser
from shipping import agrees, refusal, ship, underlined


def load(path, text):
    path.write_text(text, encoding="utf-8")
    namespace = {"__name__": path.stem}
    exec(compile(text, str(path), "exec"), namespace)
    return namespace


def test_each_of_several_lambdas_on_a_line_is_found():
    for function in (lambda x: x + 1, lambda x: x + 1.0, lambda x: x + True, lambda x: -x):
        agrees(function, 1)


def test_a_lambda_over_several_lines_is_found_whole():
    # fmt: off
    agrees((lambda x: x
            + 10
            * math.sqrt(x)), 4)
    # fmt: on


def test_an_inner_lambda_is_told_from_the_one_around_it():
    agrees((lambda n: lambda x: x * n)(3), 2)


def test_lambdas_that_compile_alike_each_keep_their_own_source():
    first, second = (lambda x: x + (1 + 1)), (lambda x: x + 2)
    assert exprser.serialize(first) == exprser.serialize("lambda x: x + (1 + 1)")
    assert exprser.serialize(second) == exprser.serialize("lambda x: x + 2")


def test_a_file_edited_after_import_does_not_change_what_ships(tmp_path):
    path = tmp_path / "edited.py"
    module = load(path, "f = lambda x: x + 1\n")
    path.write_text("f = lambda x: x + 2\n")
    assert ship(module["f"])(1) == 2


def test_a_reloaded_helper_is_read_again(tmp_path):
    text = "import exprser\n@exprser.helper\ndef f(x):\n    y = x + {}\n    return y\n"
    for step in (1, 200):
        assert ship(load(tmp_path / "reloaded.py", text.format(step))["f"])(0) == step


def test_every_function_of_a_long_file_is_found_in_its_source(tmp_path):
    lines = [f"@staticmethod\ndef f{n}(x):\n    return x + ({n} + 1)\n" for n in range(30)]
    table = "".join(f"    {n}: lambda x: x + ({n} + 1),\n" for n in range(30))
    module = load(tmp_path / "long.py", f"{''.join(lines)}table = {{\n    **{{}},\n{table}}}\n")
    for n in range(30):
        assert f"{n} + 1" in exprser.to_source(exprser.serialize(module[f"f{n}"].__func__))
        assert f"{n} + 1" in exprser.to_source(exprser.serialize(module["table"][n]))


def test_a_file_is_read_in_its_declared_encoding(tmp_path):
    path = tmp_path / "latin.py"
    path.write_bytes("# coding: latin-1\r\nf = lambda x: 'é' + open(x)\r\n".encode("latin-1"))
    spec = importlib.util.spec_from_file_location("latin", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert underlined(refusal(module.f)) == "open(x)"


def test_a_default_that_is_no_outer_variable_is_not_said_to_be_one():
    assert refusal(lambda row, limit=5: row > limit).hint.startswith("drop the default and pass")


def test_a_refusal_shows_the_line_a_caret_and_a_hint():
    limit = 5
    error = refusal(lambda row, limit=limit: row > limit)
    assert str(error) == (
        "error[optional-parameter]: a shipped function cannot have a default value\n"
        f"  {__file__}:{sys._getframe().f_lineno - 3}:33\n"
        "    error = refusal(lambda row, limit=limit: row > limit)\n"
        "                                ^^^^^^^^^^^\n"
        "  hint: write `lambda row: ...`; an outer `limit` is frozen"
        " when the function is serialized"
    )


def test_a_coroutine_is_refused_as_such():
    async def later(x):
        return x

    assert refusal(later).code == "unsupported-syntax"


def test_a_default_is_refused_without_source_too():
    assert refusal(eval("lambda x, n=1: x + n")).code == "optional-parameter"
