import inspect
import multiprocessing
import pickle
import pickletools
from concurrent.futures import ProcessPoolExecutor

import dask.bag
import pytest

import exprser


def test_it_pickles_as_its_payload_and_one_name():
    n = 2
    function = exprser.portable(lambda x: x * n)
    data = pickle.dumps(function)
    assert exprser.serialize(lambda x: x * n) in data
    names = [value for _, value, _ in pickletools.genops(data) if isinstance(value, str)]
    assert names == ["exprser.pickling", "Portable"]
    assert pickle.loads(data)(4) == 8


def test_it_is_frozen_locally_too():
    table = {"a": 1}
    function = exprser.portable(lambda key: table[key])
    table["a"] = 2
    assert function("a") == 1


def test_it_goes_where_a_lambda_cannot():
    function, spawn = exprser.portable(lambda x: x + 1), multiprocessing.get_context("spawn")
    with spawn.Pool(1) as pool:
        assert pool.map(function, [1, 2]) == [2, 3]
    with ProcessPoolExecutor(1, spawn) as executor:
        assert [*executor.map(function, [1, 2])] == [2, 3]


def test_it_works_in_a_dask_bag():
    bag = dask.bag.from_sequence([1, 2, 3], npartitions=2)
    bag = bag.map(exprser.portable(lambda x: x * 2)).filter(exprser.portable(lambda x: x > 2))
    assert bag.fold(exprser.portable(lambda a, b: a + b)).compute(scheduler="sync") == 10


def test_it_shows_how_many_arguments_it_takes():
    assert len(inspect.getfullargspec(exprser.portable(lambda a, b: a)).args) == 2


def test_its_policy_goes_along():
    function = exprser.portable(lambda n: "a" * n, policy=exprser.Policy(max_output_bytes=1000))
    with pytest.raises(exprser.LimitError):
        pickle.loads(pickle.dumps(function))(1_000_000)
