"""Pairs come back from their lines as they went in, whatever else was sorted in with them."""

from base64 import b64encode
from operator import itemgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser import ExprserError, values
from exprser_runtime import Job
from exprser_runtime.engines.pipe.pairs import pair_lines, read_columns
from exprser_runtime.execute.streaming.lines import fields_of, ordinal
from exprser_runtime.plan.planner import plan
from exprser_runtime.shuffle.runs import rank_of

PAIRS = Job.records()
PLANS = {
    "fold": plan(PAIRS.reduce_by_key(lambda a, b: a + b).steps()),
    "distinct": plan(PAIRS.distinct().steps()),
    "group": plan(PAIRS.group_by_key().steps()),
    "sort": plan(PAIRS.sort_by_key().steps()),
    "descending": plan(PAIRS.sort_by_key(ascending=False).steps()),
}
TEXT, SMALL = st.text("ap\0\1\t\né\ud83d\ude00", max_size=3), st.integers(0, 3)
KINDS = [TEXT, st.text("ab", max_size=2), SMALL, st.just(()), st.tuples(SMALL)]
KINDS += [st.tuples(TEXT, st.tuples(SMALL)), st.lists(SMALL, max_size=2), st.binary(max_size=2)]
KIND = st.sampled_from([*KINDS, st.one_of(KINDS)])
RUN = st.tuples(KIND, KIND).flatmap(lambda kinds: st.lists(st.tuples(*kinds), min_size=1))


def check(kind, runs):
    planned = PLANS[kind]
    lane, rank = planned.stages[0].lanes[0], rank_of(planned.shuffles[0])
    text, expected = b"", []
    for number, run in enumerate(runs):
        if kind in ("fold", "distinct"):
            run = {rank(key): (key, value) for key, value in run}.values()
        else:
            run = sorted(run, key=lambda pair: rank(pair[0]))
        columns = [key for key, _ in run], [value for _, value in run if kind != "distinct"]
        text += b"".join(pair_lines(planned, lane, columns, ordinal(number)))
        expected += run
    expected.sort(key=lambda pair: rank(pair[0]))
    keys, found = read_columns(planned, 0, fields_of(sorted(text.splitlines())))[lane]
    assert keys == [*map(itemgetter(0), expected)]
    assert found == [value for _, value in expected if kind != "distinct"]


@pytest.mark.parametrize("kind", PLANS)
@given(st.lists(RUN, min_size=1, max_size=3))
def test_sorted_lines_give_the_pairs_in_order(kind, runs):
    check(kind, runs)


@pytest.mark.parametrize("kind", PLANS)
@pytest.mark.parametrize("spell", [str, int, lambda n: (n, "x")])
def test_a_key_may_fill_many_lines(kind, spell):
    sizes = [1, 511, 512, 513, 1, 9000, *[1] * 2100, 1024]
    check(kind, [[(spell(key), (n, key)) for key, size in enumerate(sizes) for n in range(size)]])


@pytest.mark.parametrize(
    "data",
    [7, [], [9, ["a"], [1]], [0, ["a"], []], [0, 1, 2], [0, ["a"], [1], 2, 0], [0, [], [1]]],
    ids=repr,
)
def test_data_of_another_form_is_refused(data):
    line = b"p000002\t00\t" + b64encode(values.encode(data))
    with pytest.raises(ExprserError, match="did not write"):
        read_columns(PLANS["group"], 0, fields_of([line]))
