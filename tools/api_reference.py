"""Prints docs/api.md from the signatures and docstrings of the public names. `make docs` runs it.

Signatures are read from the source, where annotations keep the spelling that their author chose.
"""

import ast
import inspect
import re
import textwrap
from importlib import import_module

MODULES = ("exprser", "exprser_runtime", "exprser_runtime.review")
# Methods that exprser's own modules call on one another.
INTERNAL = {
    "Job": {"default_policy", "from_any_payload", "step", "steps"},
    "Policy": {"from_settings", "host", "key_name", "secret", "settings", "with_keys"}
    | {"without_approval"},
    "Inspection": {"facts"},
}
INTRODUCTION = """\
# Python API

This page is generated from the docstrings by `make docs`.

A `Job[T]` gives records of type `T`, which a type checker follows from step to step. A job from
`Job.outputs` has the type `NamedOutputs`, whose `collect` gives a dict. A loaded job is a
`Job[Any]`.

[Running jobs](jobs.md) describes a `Source`, a `Sink` and the `Options`, and
[operators](operators.md#mappers-and-reducers) describes `Pairs`. Where a function's type ends in
`| str`, it may be given as [text](language.md#text).
"""


def definition(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def parameters_of(arguments):
    """Each parameter as text. A comma inside brackets does not end one."""
    parameters = [""]
    for piece in ast.unparse(arguments).split(", "):
        if parameters[-1].count("[") > parameters[-1].count("]"):
            parameters[-1] += f", {piece}"
        else:
            parameters.append(piece)
    return [re.sub(r"^(\w+: [^=]+)=", r"\1 = ", each) for each in parameters if each]


def signature(name, function):
    """One line, or a line for each parameter if that would be too long."""
    node = definition(function)
    parameters = [each for each in parameters_of(node.args) if each not in ("self", "cls")]
    parameters = parameters[1:] if parameters[:1] == ["/"] else parameters
    returns = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    line = f"{name}({', '.join(parameters)}){returns}"
    if len(line) > 88:
        line = "\n".join([f"{name}(", *(f"    {each}," for each in parameters), f"){returns}"])
    return f"```py\n{line.replace('Builder', 'Job')}\n```"


def prose(thing):
    """The docstring, with each example as a block of code."""
    paragraphs = inspect.getdoc(thing).split("\n\n")
    return [f"```pycon\n{each}\n```" if each.startswith(">>>") else each for each in paragraphs]


def fields(cls):
    """A table of a named tuple's fields. A string below a field describes it."""
    body, rows = definition(cls).body, ["| Field | Type | Meaning |", "|---|---|---|"]
    for node, below in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign):
            meaning = " ".join(below.value.value.split()) if isinstance(below, ast.Expr) else ""
            kind = ast.unparse(node.annotation).replace("|", r"\|")
            rows.append(f"| `{node.target.id}` | `{kind}` | {meaning} |")
    return "\n".join(rows)


def members(cls):
    """The public methods and properties, base classes first, in the order of their source."""
    is_error = issubclass(cls, Exception)  # Only the base of the errors lists what they share.
    for base in [cls] if is_error else reversed(cls.__mro__):
        for name, member in vars(base).items():
            function = getattr(member, "fget", getattr(member, "__func__", member))
            is_public = name[0] != "_" and name not in INTERNAL.get(cls.__name__, ())
            if is_public and inspect.isfunction(function):
                yield name, function, isinstance(member, property)


def describe(name, thing):
    yield f"### {name}"
    if inspect.isfunction(thing):
        yield signature(name, thing)
    elif inspect.isfunction(vars(thing).get("__init__")):
        yield signature(name, thing.__init__)
    yield from prose(thing)
    if inspect.isclass(thing):
        if issubclass(thing, tuple):
            yield fields(thing)
        for member, function, is_property in members(thing):
            yield f"#### {name}.{member}"
            if is_property:
                yield f"```py\n{member}: {ast.unparse(definition(function).returns)}\n```"
            else:
                yield signature(member, function)
            yield from prose(function)


def page():
    parts = [INTRODUCTION.rstrip()]
    for module in map(import_module, MODULES):
        parts += [f"## {module.__name__}", prose(module)[0]]
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                parts += describe(name, thing)
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
