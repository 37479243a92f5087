import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser.analysis.fields import Fields
from exprser_runtime.formats import InputFormat
from reading import batches_of, outcomes, records

JSONL = InputFormat("jsonl")
PRUNED = JSONL._replace(fields=Fields(("a",), ("c",), False))
AWKWARD = [
    *[
        "NaN",
        "-Infinity",
        "1e999",
        "-0",
        "-0.0",
        "1E2",
        "1.0",
        "5e-324",
        "1e-999",
        "0.1" + "0" * 900,
    ],
    *[str(2**63), str(2**64), str(-(2**63) - 1), "9" * 400, "9" * 30 + ".5"],
    *['"\\ud800"', '"\\ud83d\\ude00"', '"\\u0000"', '"\\/"', '"\u2028"', '{"a":1,"a":2}', " 1 "],
    *[
        "1 2",
        "{}{}",
        "[1,]",
        "{'a':1}",
        "01",
        "1.",
        "+1",
        '"\t"',
        '"\\x"',
        "nul",
        "\x0c1",
    ],
]


def loaded(line):
    try:
        return json.loads(line)
    except ValueError:
        return "bad-json"


@pytest.mark.parametrize("value", AWKWARD, ids=lambda value: ascii(value[:20]))
def test_values_and_refusals_are_those_of_json_loads(value):
    lines = ["0", value, f'{{"a":{value}}}']
    found = outcomes(batches_of(JSONL, "\n".join(lines).encode()))
    assert repr(found) == repr(list(enumerate(map(loaded, lines), 1)))


@pytest.mark.parametrize("value", AWKWARD, ids=lambda value: ascii(value[:20]))
def test_a_member_that_the_job_does_not_read_is_still_checked(value):
    line = f'{{"b":{value},"\\u0061":1}}'
    [(_, found)] = outcomes(batches_of(PRUNED, line.encode()))
    assert found == "bad-json" if loaded(line) == "bad-json" else found["a"] == 1


def test_pruning_keeps_named_members_and_records_that_are_not_objects():
    data = b'{"a":{"z":1},"b":2,"c":3,"a":{"y":[]}}\n{"b":1}\n["a"]\nnull\n'
    assert records(batches_of(PRUNED, data)) == [{"a": {"y": []}, "c": 3}, {}, ["a"], None]


@given(st.lists(st.text('ab_ é"\\/\n', max_size=3), max_size=4), st.booleans())
def test_pruning_finds_a_member_however_it_is_named(names, escaped):
    fmt = JSONL._replace(fields=Fields(tuple(names), (), False))
    record = {name: at for at, name in enumerate(names)}
    assert records(batches_of(fmt, json.dumps(record, ensure_ascii=escaped).encode())) == [record]


@given(st.from_regex(r"-?[1-9][0-9]{0,25}(\.[0-9]{1,25})?([eE]-?[0-9]{1,3})?", fullmatch=True))
def test_numbers_round_as_in_json_loads(number):
    assert repr(records(batches_of(JSONL, number.encode()))) == repr([json.loads(number)])


def test_blank_lines_are_skipped_and_bad_lines_keep_their_places():
    data = b'1\n\n  \r\n{"a":\n2}\n"caf\xe9"\n3\n' + b"[" * 200_000 + b"\n" + b"9" * 5000
    assert outcomes(batches_of(JSONL, data)) == [
        (1, 1),
        (4, "bad-json"),
        (5, "bad-json"),
        (6, "undecodable-input"),
        (7, 3),
        (8, "bad-json"),
        (9, "bad-json"),
    ]


def test_files_with_byte_order_marks_can_be_joined():
    data = '{"a": 1}\n'.encode("utf-8-sig") * 2
    assert records(batches_of(JSONL, data)) == [{"a": 1}] * 2
