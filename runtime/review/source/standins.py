"""What capture would find behind each name, as far as the syntax tells.

Literals become values and functions become `Definition`s. Modules become stand-ins, so that
reviewed code reaches nothing of this process but the library. All else is `UNKNOWN`.
"""

from __future__ import annotations

import ast
import builtins
import copy
import enum
import re
import sys
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from exprser import library, marks, parameters
from exprser.capture.static import UNKNOWN, Definition, Source
from exprser.errors import ExprserError
from exprser.tree import RecordType
from exprser.values import credentials, freeze, records

from .origins import Project
from .scopes import Binding, Import, Module, Scope

_UNSHIPPABLE = sys.stdlib_module_names | frozenset(
    """boto3 bs4 cv2 dask dateutil httpx nltk numpy pandas PIL polars pyarrow pyspark requests
    scipy sklearn spacy tensorflow torch""".split()  # noqa: SIM905
)
"""Packages that hold no helpers. A function of any other package that is not at hand may be one."""
_DATA = ("os.environ", "os.getenv", "sys.argv")
_TRANSPARENT = ("exprser.helper", "exprser.portable", "pyspark.sql.functions.udf")
_COLLECTIONS = {kind.__name__: kind for kind in (dict, frozenset, list, set, tuple)}
_DISPLAYS = {ast.List: list, ast.Set: set, ast.Tuple: tuple}
_LARGEST = 1 << 16
"""What a sum or a nest of tuples may grow to. A few lines can double either without end."""

REFUSED = print
"""Stands for any function outside the library. Capture refuses it by the name it is called by."""

_ROW = type("Row", (tuple,), {"__module__": "pyspark.sql.types", "__call__": lambda *_: None})
_RECORDS = {
    **dict.fromkeys(("pyspark.Row", "pyspark.sql.Row", "pyspark.sql.types.Row"), _ROW),
    "pyspark.mllib.recommendation.Rating": records.record_class(
        RecordType("namedtuple", "Rating", ("user", "product", "rating"))
    ),
}
"""Stand-ins for PySpark's classes that only hold fields."""
_ENUMS: dict[str, Any] = {
    f"enum.{cls.__name__}": cls for cls in (enum.Enum, enum.IntEnum, enum.StrEnum)
}


class StandIns:
    def __init__(self, project: Project, marked: Collection[ast.AST] = ()) -> None:
        self._project = project
        self._marked = marked
        """The functions to treat as if they were marked `@exprser.helper`."""
        self.definitions: dict[ast.FunctionDef, Scope] = {}
        """Each `def` that has been asked for."""
        self._values: dict[ast.AST, Any] = {}
        self._bound: dict[tuple[ast.AST, object], Definition] = {}
        self._called: dict[Module, set[str]] = {}

    def value(self, node: ast.AST, scope: Scope) -> Any:
        if type(node) is ast.Constant:
            return node.value
        if isinstance(node, ast.Name):
            with suppress(NameError):
                return self.resolve(scope, node.id)
        return self._only(self._project.origins(node, scope))

    def resolve(self, scope: Scope, name: str) -> Any:
        if origins := self._project.named(name, scope):
            return self._only(origins)
        if name.startswith("_"):
            return UNKNOWN
        if hasattr(builtins, name):
            return getattr(builtins, name)
        if scope.module.starred or scope.module.document.cells:
            return UNKNOWN
        raise NameError(name)

    def in_text(self, names: Any, scope: Scope, name: str) -> Any:
        """A name as a lambda's text sees it, given `names=`."""
        if isinstance(names, dict) and name in names:
            return names[name]
        found = library.text_scope().get(name, UNKNOWN)
        if found is UNKNOWN and names is not UNKNOWN:
            raise NameError(name)
        return self._outside(name, scope.module) if isinstance(found, ModuleType) else found

    def bound(self, method: Any, cls: Binding) -> Any:
        """`method` as an instance of `cls` has it: `self` is a free name, and not a parameter."""
        if not isinstance(method, Definition) or not method.resolve:
            return method
        node, outer = method.node, method.resolve
        if [each.arg for each in node.args.args[:1]] != ["self"]:
            return method

        def member(name: str) -> Any:
            if name in cls.scope.module.attributes:  # Some statement assigns it.
                return UNKNOWN
            return self.bound(self._only(self._project.members(cls, name)), cls)

        if (node, cls.source) not in self._bound:
            bare, instance = copy.copy(node), _namespace("self", member)
            bare.args = copy.copy(node.args)
            bare.args.args = node.args.args[1:]
            self._bound[node, cls.source] = method._replace(
                node=bare, resolve=lambda name: instance if name == "self" else outer(name)
            )
        return self._bound[node, cls.source]

    def _only(self, origins: Sequence[Binding]) -> Any:
        return self.of(origins[0]) if len(origins) == 1 else UNKNOWN

    def of(self, origin: Binding, *, called: bool = False) -> Any:
        source, scope = origin
        if isinstance(source, Import):
            return self._outside(source.dotted, scope.module, called)
        if source is None:
            return UNKNOWN
        if source not in self._values:
            self._values[source] = UNKNOWN
            with suppress(
                TypeError, ValueError, LookupError, OverflowError, re.error, ExprserError
            ):
                self._values[source] = self._evaluate(source, scope)
        return self._values[source]

    def _outside(self, dotted: str, user: Module, called: bool = False) -> Any:
        found = _RECORDS.get(dotted) or _in_library(dotted)
        if found is not UNKNOWN and not isinstance(found, ModuleType):
            return found
        if found is UNKNOWN:
            if dotted.partition(".")[0] not in _UNSHIPPABLE or dotted.startswith(_DATA):
                return UNKNOWN
            # Only how it is used tells a function or a module from a constant, which would ship.
            if user not in self._called:
                self._called[user] = {self._project.dotted(c.func, at) for c, at in user.calls}
            if called or dotted in self._called[user]:
                return REFUSED
            if not any(name.startswith(f"{dotted}.") for name in self._called[user]):
                return UNKNOWN
        return _namespace(dotted, lambda name: self._outside(f"{dotted}.{name}", user))

    def _evaluate(self, node: ast.AST, scope: Scope) -> Any:
        known = partial(self._known, scope=scope)
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.value(node, scope) if not scope.lookup(name) else UNKNOWN
            case ast.Attribute(ast.Name("str" | "set" | "dict" | "list" | "bytes") as owner, name):
                return getattr(self.value(owner, scope), name, UNKNOWN)
            case ast.Attribute(owner, name) if library.method_for(type(known(owner)), name):
                return getattr(known(owner), name)
            case ast.UnaryOp(ast.USub(), operand):
                return -known(operand)
            case ast.BinOp(left, ast.BitOr(), right):
                return known(left) | known(right)
            case ast.BinOp(left, ast.Add(), right):
                total = known(left) + known(right)
                return total if not hasattr(total, "__len__") or len(total) < _LARGEST else UNKNOWN
            case ast.Tuple(items) if any(type(item) is not ast.Constant for item in items):
                return freeze(tuple(map(known, items)), "a tuple", _LARGEST)
            case ast.List(items) | ast.Set(items) | ast.Tuple(items):
                return _DISPLAYS[type(node)](map(known, items))
            case ast.Dict(keys, values):
                return self._table([*map(known, keys)], values, scope)
            case ast.Subscript(owner, key):
                return known(owner)[known(key)]
            case ast.Call():
                return self._result(node, scope)
            case ast.Lambda() | ast.FunctionDef():
                return self._function(node, scope)
            case ast.ClassDef(bases=[*_, base]) if self._project.dotted(base, scope) in _ENUMS:
                return self._enum(node, scope)
            case ast.ClassDef(_, bases, _, _, decorators) if bases or decorators:
                return self._record(node, scope)
            case ast.ClassDef() | ast.Module():
                members = partial(self._project.members, Binding(node, scope))
                return _namespace("namespace", lambda name: self._only(members(name)))
        return UNKNOWN

    def _known(self, node: ast.AST | None, scope: Scope) -> Any:
        """The data that `node` stands for; a ValueError if it is anything else."""
        value = self.value(node, scope) if node else UNKNOWN
        if value is UNKNOWN or callable(value) or isinstance(value, Definition | ModuleType):
            raise ValueError
        return value

    def _table(self, keys: list[Any], nodes: Sequence[ast.expr], scope: Scope) -> dict[Any, Any]:
        """Under a credential's key, an unknown value is taken for text, as it will be."""
        return {
            key: "(unknown)"
            if self.value(node, scope) is UNKNOWN and credentials.is_credential(key, "(unknown)")
            else self._known(node, scope)
            for key, node in zip(keys, nodes, strict=True)
        }

    def _result(self, call: ast.Call, scope: Scope) -> Any:
        dotted = self._project.dotted(call.func, scope)
        match call:
            case ast.Call(_, [argument]) if dotted in _TRANSPARENT:
                wrapped = self.value(argument, scope)
                marked = isinstance(wrapped, Definition) and dotted == "exprser.helper"
                return wrapped._replace(marked=True) if marked else wrapped
            case ast.Call(ast.Attribute(attr="broadcast"), [argument]):
                return _namespace("broadcast", lambda _: self.value(argument, scope))
            case ast.Call(ast.Name("dict"), [], keywords) if not scope.lookup("dict"):
                if all(keyword.arg for keyword in keywords):
                    return self._table(
                        [k.arg for k in keywords], [k.value for k in keywords], scope
                    )
            case ast.Call(_, [name, kind, *_]) if dotted == "exprser.param":
                if isinstance(kind, ast.Subscript):
                    item: Any = self.value(kind.slice, scope)
                    return parameters.param(self._known(name, scope), list[item])
                return parameters.param(self._known(name, scope), self.value(kind, scope))
        args = [self._known(argument, scope) for argument in call.args]
        named = {k.arg or "": self._known(k.value, scope) for k in call.keywords}
        match call.func:
            case ast.Name(maker) if maker in _COLLECTIONS and not scope.lookup(maker):
                return _COLLECTIONS[maker](*args, **named)
            case ast.Attribute(text, "split") if not dotted:
                return str.split(self._known(text, scope), *args, **named)
            case _ if dotted in ("operator.attrgetter", "operator.itemgetter"):
                return _in_library(dotted)(*args, **named)
            case _ if _RECORDS.get(dotted) is _ROW and not named:
                return _ROW(args)
            case _ if dotted == "enum.auto":
                return enum.auto()
            case _ if dotted == "exprser.secret":
                return parameters.secret(*args, **named)
            case _ if dotted == "re.compile":
                with warnings.catch_warnings(action="ignore"):
                    return _pattern(*args, **named)
            case _ if dotted == "collections.namedtuple" and not named:
                name, fields = args
                fields = fields.replace(",", " ").split() if isinstance(fields, str) else fields
                return records.record_class(RecordType("namedtuple", name, tuple(fields)))
        return UNKNOWN

    def _function(self, node: ast.Lambda | ast.FunctionDef, scope: Scope) -> Any:
        marked = node in self._marked
        if isinstance(node, ast.FunctionDef):
            self.definitions[node] = scope
        for decorator in getattr(node, "decorator_list", ()):
            call = decorator if isinstance(decorator, ast.Call) else None
            dotted = self._project.dotted(call.func if call else decorator, scope)
            if call and dotted == "exprser.host_function":
                [name] = [*call.args, *(keyword.value for keyword in call.keywords)]
                return marks.host_function(self._known(name, scope))(lambda *_, **__: None)
            if dotted not in _TRANSPARENT and self.value(decorator, scope) is not staticmethod:
                return UNKNOWN
            marked |= dotted == "exprser.helper"
        document = scope.module.document
        resolve = partial(self.resolve, scope.module.scopes[node])
        return Definition(node, Source(document.file, document.lines), resolve, marked)

    def _enum(self, node: ast.ClassDef, scope: Scope) -> Any:
        """An enum like one that only lists its members."""
        *mixins, base = node.bases
        members = []
        for statement in node.body:
            match statement:
                case ast.Assign([ast.Name(name)], value) if not name.startswith("_"):
                    members.append((name, self._known(value, scope)))
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    return UNKNOWN
        mixed = [self.value(mixin, scope) for mixin in mixins]
        if mixed not in ([], [int], [str]):
            return UNKNOWN
        kind = _ENUMS[self._project.dotted(base, scope)]
        return kind(node.name, members, type=next(iter(mixed), None))

    def _record(self, node: ast.ClassDef, scope: Scope) -> Any:
        """The stand-in for a class that only declares fields, none with a default."""
        match [*node.bases, *node.decorator_list]:
            case [base] if self._project.dotted(base, scope) == "typing.NamedTuple":
                kind = "namedtuple"
            case [mark] if self._project.dotted(mark, scope) == "dataclasses.dataclass":
                kind = "dataclass"
            case [ast.Call(mark, [], [ast.keyword("frozen", ast.Constant(True))])] if (
                self._project.dotted(mark, scope) == "dataclasses.dataclass"
            ):
                kind = "frozen"
            case _:
                return UNKNOWN
        fields = []
        for statement in node.body:
            match statement:
                case ast.AnnAssign(ast.Name(field), _, None):
                    fields.append(field)
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    return UNKNOWN
        return records.record_class(RecordType(kind, node.name, tuple(fields)))


def _pattern(pattern: str | bytes, flags: int = 0) -> re.Pattern[Any]:
    return re.compile(pattern, flags & ~re.DEBUG)  # DEBUG would print.


def _namespace(name: str, member: Callable[[str], Any]) -> ModuleType:
    module = ModuleType(name)
    vars(module)["__getattr__"] = member
    return module


def _in_library(dotted: str) -> Any:
    """The live object, if it is a public part of one of the library's modules."""
    root, *path = re.sub(r"^os\.path\b", "posixpath", dotted).split(".")
    found = library.text_scope().get(root)
    if not isinstance(found, ModuleType):
        return UNKNOWN
    for name in path:
        try:
            found = library.member(found, name)
        except AttributeError:
            found = UNKNOWN if name.startswith("_") else getattr(found, name, UNKNOWN)
            if not callable(found):
                return UNKNOWN
    return found
