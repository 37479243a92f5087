# ruff: noqa: UP030
import argparse
import configparser
import enum
import functools
import math
import threading
from collections import ChainMap, Counter, OrderedDict, defaultdict
from dataclasses import dataclass
from datetime import date
from types import MappingProxyType, SimpleNamespace

import pytest

import exprser
from shipping import agrees, agrees_on, refusal, ship, underlined

REST = "hunter2"
CFG = {"limit": 5, "db": {"port": 1, "password": REST}, "cols": [3, 4, REST], (1, "a"): 2}
KEY = "limit"


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x > CFG["limit"],
        lambda x: x > CFG[KEY],
        lambda x: x + CFG[1, "a"],
        lambda x: x + CFG["db"]["port"] + CFG["cols"][0] + CFG["cols"][-2],
        lambda x: CFG["cols"][:2][x],
        lambda x: (CFG.get("limit"), CFG.get("absent"), CFG.get("absent", x)),
        lambda x: CFG.get("db", {}).get("port", 80) + CFG.get("absent", {}).get("port", 80),
        lambda x: CFG.get("limit", 1 / x),
        lambda x: ("db" in CFG, "absent" not in CFG, 3 in CFG["cols"], CFG is None),
        lambda x: ("db" in CFG.keys(), x in {1: 2}.keys()),  # noqa: SIM118
        lambda x: CFG["absent"] if x else 0,
        lambda x: CFG["cols"][9] if x else 0,
        lambda x: "{limit}".format(**CFG) + "{0[limit]}".format(CFG) + "{limit}".format_map(CFG),
        lambda x: CFG.__getitem__("limit"),
    ],
)
def test_only_the_result_of_a_constant_lookup_travels(function):
    assert REST.encode() not in agrees(function, 0, 1)


@pytest.mark.parametrize(
    "kind", [OrderedDict, Counter, ChainMap, MappingProxyType, lambda d: defaultdict(None, d)]
)
def test_the_standard_mappings_fold(kind):
    table = kind({"a": 1, "b": REST})
    payload = agrees(
        lambda x: table["z"] if x else (table["a"], table.get("z"), "a" in table), 0, 1
    )
    assert REST.encode() not in payload


def test_a_config_parser_folds():
    config = configparser.ConfigParser()
    config.read_string(f"[job]\nlimit = 5\npassword = {REST}")
    assert REST.encode() not in agrees(lambda x: x > int(config["job"]["Limit"]), 6)


def test_a_lookup_that_would_insert_inserts_nothing():
    table = defaultdict(list, a=[1])
    agrees(lambda x: (table["a"], table.get("b"), "b" in table), 0)
    assert exprser.deserialize(exprser.serialize(lambda x: table["b"]))(0) == []
    assert [*table] == ["a"]


def test_a_mapping_with_its_own_lookup_is_not_run():
    class Counting(dict):
        def __getitem__(self, key):
            raise AssertionError

    table = Counting(a=1)
    assert "`table`" in refusal(lambda x: table["a"]).message


def test_captured_values_are_frozen():
    words = ["a"]
    shipped = ship(lambda x: x in words)
    words.append("b")
    assert not shipped("b")


def test_a_value_that_cannot_travel_is_refused_by_name():
    state = SimpleNamespace(lock=threading.Lock())
    error = refusal(lambda x: (x, state.lock))
    assert "`state.lock`" in error.message
    assert underlined(error) == "state.lock"


class Color(enum.Enum):
    RED = 1


class Rule:
    rate = 2

    def __init__(self, limit):
        self.limit = limit
        self.__margin = 1
        self._config = CFG
        self.lock = threading.Lock()

    @property
    def config(self):
        return self._config

    @property
    def double(self):
        return self.limit * 2

    @functools.cached_property
    def triple(self):
        return self.limit * 3

    @property
    def ticket(self):
        self.limit += 1
        return self.limit

    def score(self, x):
        return x * self.rate + self.__margin

    def passes(self, x):
        return self.score(x) > self.limit

    @staticmethod
    def half(x):
        return x / 2

    @classmethod
    def scaled(cls, x):
        return x * cls.rate

    def __call__(self, x):
        return self.passes(x)

    def as_lambda(self):
        return lambda __x: __x + self.__margin


class Strict(Rule):
    rate = 3

    def score(self, x):
        return -x


@pytest.mark.parametrize("kind", [Rule, Strict])
def test_methods_are_shipped_for_the_class_of_their_object(kind):
    rule = kind(4)
    for function in (
        rule,
        rule.passes,
        rule.half,
        rule.scaled,
        rule.as_lambda(),
        lambda x: kind.scaled(x) + kind.half(x) + kind.score(rule, x),
        lambda x: sorted([x, -x], key=rule.score),
        lambda x: (rule.double, rule.triple, rule.config["limit"]),
    ):
        assert REST.encode() not in agrees(function, 1, 9)


def test_a_property_with_effects_is_refused_and_not_run():
    rule = Rule(4)
    assert refusal(lambda x: rule.ticket).code == "computed-lookup"
    assert rule.limit == 4


def test_an_attribute_hook_is_refused_and_not_run():
    class Lazy:
        def __getattr__(self, name):
            raise AssertionError

    lazy = Lazy()
    assert refusal(lambda x: lazy.limit).code == "computed-lookup"


def test_attributes_of_ordinary_objects_fold():
    @dataclass(slots=True)
    class Settings:
        n: int
        password: str

    args, settings, day = argparse.Namespace(n=3, token=REST), Settings(4, REST), date(2020, 1, 2)
    payload = agrees(lambda x: (args.n, settings.n, day.year, math.pi, Color.RED.value), 0)
    assert REST.encode() not in payload
    assert refusal(lambda x: args.absent).code == "unknown-name"


def test_a_spark_broadcast_gives_its_value(tmp_path):
    broadcast = pytest.importorskip("pyspark.core.broadcast")
    (tmp_path / "value").write_bytes(__import__("pickle").dumps({"a": 1}))
    table = broadcast.Broadcast(path=str(tmp_path / "value"))
    agrees(lambda key: table.value.get(key, 0), "a", "b")


def price(row, config):
    return row * config["limit"] + port(config["db"])


def port(database):
    return database["port"]


def pick(config, key):
    return config[key]


def test_lookups_fold_through_the_arguments_of_helpers():
    payload = agrees(lambda r: price(r, CFG) + price(config=CFG, row=r) + pick(CFG, "limit"), 2)
    assert REST.encode() not in payload
    assert exprser.to_source(payload).count("def price") == 1


def test_a_helper_that_does_not_look_into_its_constants_ships_once():
    first, second = {"a": 1}, {"a": 2}
    payload = agrees(lambda k: pick(first, k) + pick(second, k), "a", "b")
    assert exprser.to_source(payload).count("def pick") == 1


def test_a_constant_that_a_helper_ignores_does_not_travel():
    ignore = lambda x, config: x
    assert REST.encode() not in agrees(lambda x: ignore(x, CFG), 1)


def test_a_credential_is_refused_where_a_helper_needs_the_whole_mapping():
    assert refusal(lambda key: pick(CFG, key)).code == "credential"


def test_a_constant_argument_may_be_unfit_for_a_branch_that_is_not_taken():
    name = lambda user, x: user.name if user is not None else x
    agrees_on(lambda x: name(None, x), (1,))
