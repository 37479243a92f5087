"""CSV as people have it: the clean file's result, or an error whose hint gives that result."""

import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.formats import InputFormat, text
from reading import batches_of, outcomes, records, split_batches

NAIL = [("nail", "20")]


def pairs(**options):
    return Job.csv(**options).map(lambda r: (r["item"], r["qty"]))


def whole(**options):
    return Job.csv(**options).map(lambda r: tuple(r.values()))


def optional(**options):
    return Job.csv(**options).map(lambda r: (r.get("item"), r.get("qty")))


def collect(job, data, **settings):
    return job.collect(io.BytesIO(data.encode() if isinstance(data, str) else data), **settings)


@pytest.mark.parametrize(
    ("job", "data"),
    [
        (pairs, "item,qty\nnail,20,\n"),
        (whole, "item,qty\nnail,20,,"),
        (whole, "item,qty,\nnail,20\n"),
        (pairs, "# note\n" * 40 + "item,qty\nnail,20\n"),
        (pairs, "# columns: kind,item,qty\nitem,qty\nnail,20\n"),
        (whole, "#item,qty\nnail,20\n"),
        (whole, "#,qty\nnail,20\n"),
        (whole, "item|qty\nnail|20\n"),
        (optional, "item|qty\nnail|20\n"),
        (optional, "Stock\nitem;qty\nnail;20\n"),
        (pairs, "item,qty,x,x\nnail,20,1,2\n"),
        (pairs, b"item,qty,gr\xf6\xdfe\nnail,20,gro\xdf\n"),
        (pairs, 'item,note,qty\nnail,"the "best" one",20\n'),
        (pairs, 'item,note,qty\nnail,"the \\"best\\" one",20\n'),
    ],
)
def test_an_ordinary_file_gives_the_clean_result(job, data):
    assert collect(job(), data) == NAIL


TAB_QUOTES = 'item\tqty\n"Big saw\t1\nnail\t20\npipe 3"\t4\n'
THREE = [('"Big saw', "1"), ("nail", "20"), ('pipe 3"', "4")]
TOTALS = "item,note,qty\nnail,,20\nTotal,,20\n,,\n\n"


@pytest.mark.parametrize(
    ("job", "data", "option", "value", "expected"),
    [
        (pairs, 'item,qty\n"the \\"best\\" saw",1', "escape", "\\", [('the "best" saw', "1")]),
        (pairs, 'item,qty\n"a\\",b\\\\",C:\\\\', "escape", "\\", [('a",b\\', "C:\\\\")]),
        (pairs, 'item,qty\n"3\\"",1\n"4\\"",2\n', "escape", "\\", [('3"', "1"), ('4"', "2")]),
        (pairs, TAB_QUOTES, "quoting", False, THREE),
        (pairs, TAB_QUOTES.replace("\t", ","), "quoting", False, THREE),
        (pairs, TAB_QUOTES, "quoting", True, [("Big saw\t1\nnail\t20\npipe 3", "4")]),
        (pairs, 'item,qty\n"Big" saw,1\n', "quoting", False, [('"Big" saw', "1")]),
        (whole, "item,qty,note\nnail,20\n", "pad", True, [("nail", "20", "")]),
        (whole, "# source, tool\nitem,qty\nnail,20\n", "comment", "#", NAIL),
        (whole, "# note\n" * 40 + "item,qty\nnail,20\n", "comment", "#", NAIL),
        (pairs, 'item,qty\n# a,b,"c\nnail,20\n# end"\n', "comment", "#", NAIL),
        (pairs, "# a, b\nitem,qty\nnail,20\n# a, b\nitem,qty\n", "comment", "#", NAIL),
        (whole, "# of items,qty\nnail,20\n", "comment", "", NAIL),
        (whole, "Stock\n\nitem,qty\nnail,20\n", "skip", 2, NAIL),
        (whole, "Stock,March,\nitem,qty,x\nnail,20,y\n", "skip", 1, [("nail", "20", "y")]),
        (whole, "Stock, March\nitem,qty\nnail,20\n", "skip", 1, NAIL),
        (whole, "// source, tool\nitem,qty\nnail,20\n", "comment", "//", NAIL),
        (optional, "item qty\nnail 20\n", "delimiter", " ", NAIL),
        (pairs, "qty,item\n20,nail\n20,Total\n", "footer", 1, NAIL),
        (pairs, TOTALS, "footer", 1, NAIL),
        (pairs, TOTALS, "footer", 0, [*NAIL, ("Total", "20")]),
        (pairs, 'item,qty\nnail,20\nGrand total:,"$1,020.50"', "footer", 1, NAIL),
        (optional, "item:qty\nnail:20\n", "delimiter", ":", NAIL),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(job, data, option, value, expected):
    with pytest.raises(ExprserError) as caught:
        collect(job(), data)
    assert f"{option}=" in caught.value.hint
    assert collect(job(**{option: value}), data) == expected


def test_a_cut_off_last_line_is_never_padded():
    with pytest.raises(ExprserError, match=r"short.*cut off"):
        collect(pairs(pad=True), "item,qty,note\nnail,20\nsaw,1")


def test_a_total_that_is_not_last_or_has_text_beside_it_is_a_record():
    assert len(collect(pairs(), "item,qty\nTotal,3\nnail,20\n")) == 2
    assert len(collect(pairs(), "item,qty,country\nTotal,3,France\n")) == 1


@pytest.mark.parametrize("again", ["item,qty", '\ufeff"item","qty"', "item,qty,", "Item,QTY"])
def test_a_repeated_header_is_skipped_with_a_note(again):
    found = []
    summary = pairs().run(["item,qty", "nail,20", again, "nail,20"], found)
    assert found == NAIL * 2 and summary.records_in == 2
    assert summary.notes == ("<input>: a row repeats the header, and was skipped",)


@pytest.mark.parametrize("columnar", [True, False])
def test_a_header_in_another_case_is_skipped_deep_in_a_large_file(tmp_path, columnar):
    rows = "nail,20\n" * 200_000
    (path := tmp_path / "in.csv").write_text(f"item,qty\n{rows}Item,QTY\n{rows}")
    job = pairs().count_by_value()
    assert job.collect(path, workers=1, columnar=columnar) == [(NAIL[0], 400_000)]


def test_a_later_header_in_another_order_is_an_error():
    with pytest.raises(ExprserError, match="another order"):
        collect(pairs(), "item,qty\nnail,20\nqty,item\n1,saw\n")


@pytest.mark.parametrize("rows", [1, 200_000])
def test_no_row_below_a_header_in_another_order_is_read_even_when_skipping(tmp_path, rows):
    (path := tmp_path / "in.csv").write_text("x,qty\n" + "nail,20\n" * rows + "qty,x\n1,saw\n")
    job, results = Job.csv().map(lambda row: row["x"]), []
    with pytest.raises(ExprserError, match="another order"):
        job.run(path, results, on_error="skip", workers=1)
    assert set(results) <= {"nail"}


def test_an_oddity_in_a_column_that_is_read_stays_bad():
    with pytest.raises(ExprserError, match="undecodable-input"):
        collect(pairs(), b"item,qty\ns\xe4ge,1\n")


@pytest.mark.parametrize(
    "label",
    ["TOTAL SALES", "Grand total:", "Q1 Total", "Total for 2024", "** Total **", "Total EU:"],
)
def test_totals_are_known_by_many_labels(label):
    with pytest.raises(ExprserError, match="footer=1"):
        collect(pairs(), f"item,qty\nnail,20\n{label},20\n")


@pytest.mark.parametrize("name", ["Total Recall", "dim sum", "TotalEnergies"])
def test_a_name_is_not_taken_for_totals(name):
    assert collect(pairs(), f"item,qty\nnail,20\n{name},3\n") == [*NAIL, (name, "3")]


def test_one_tsv_file_reads_back_or_names_the_option(tmp_path):
    file, rows = tmp_path / "out.tsv", [["a,b", "1"], ["c,d", "2"]]
    Job.records().run(map(tuple, rows), file)
    assert Job.csv(header=False).collect(file) == rows
    rows.append(["a\tb", "C:\\x"])
    Job.records().run(map(tuple, rows), file, overwrite=True)
    with pytest.raises(ExprserError, match="ambiguous-escape"):
        Job.csv(header=False).collect(file)
    assert Job.csv(header=False, quoting=False, escape="\\").collect(file) == rows
    file.write_text("C:\\Users\\tom\t1\n")
    assert Job.csv(header=False).collect(file) == [["C:\\Users\\tom", "1"]]


def test_with_no_header_pad_reads_rows_of_any_width():
    data = "a,b\nc,d,e\nf\ng,h,\n"
    with pytest.raises(ExprserError, match="pad=True"):
        collect(Job.csv(header=False), data)
    rows = collect(Job.csv(header=False, pad=True), data)
    assert rows == [["a", "b"], ["c", "d", "e"], ["f", ""], ["g", "h"]]


def test_tsv_output_reads_back(tmp_path):
    rows = [('"Big saw', "1"), ("a\tb\nc\r", "C:\\temp"), ('pipe 3"', '"x"'), ("# z", "a,b")]
    Job.records().run(rows, tmp_path / "out")
    expected = list(map(list, rows))
    assert Job.csv(header=False).collect(tmp_path / "out") == expected
    told = Job.csv(header=False, delimiter="\t", quoting=False, escape="\\")
    assert collect(told, (tmp_path / "out/part-00000.tsv").read_bytes()) == expected


@given(st.lists(st.tuples(*[st.text('a#,"\\\n', min_size=1, max_size=5)] * 2), max_size=6))
def test_fields_that_are_escaped_as_spark_does_are_read_back(rows):
    def spelled(cell):
        return '"' + cell.replace("\\", "\\\\").replace('"', '\\"') + '"'

    data = "x,y\n" + "".join(f'{spelled(x)},{spelled(y)}\n# a,"b\n' for x, y in rows)
    fmt = InputFormat("csv", escape="\\", comment="#", quoting=True)
    expected = [{"x": x, "y": y} for x, y in rows if (x + y).strip()]
    assert records(batches_of(fmt, data.encode(), 3)) == expected


OPTIONS = [{}, {"footer": 2}, {"escape": "\\"}, {"comment": "#", "pad": True}, {"quoting": False}]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*'a,,"\\#\n\n\r ', "x,y", "Total,1", "\n"]), max_size=25),
    st.sampled_from(OPTIONS),
    st.integers(1, 9),
)
def test_no_rule_depends_on_where_blocks_or_splits_end(parts, options, size):
    fmt, data = InputFormat("csv", delimiter=",", **options), ("x,y\n" + "".join(parts)).encode()
    expected = outcomes(batches_of(fmt, data))
    assert outcomes(batches_of(fmt, data, size)) == expected
    assert outcomes(split_batches(fmt, io.BytesIO(data), split_size=size)) == expected


@pytest.mark.parametrize("options", [*OPTIONS, {"skip": 1, "footer": 40}])
def test_only_the_end_of_a_file_has_a_footer(tmp_path, options):
    pick = random.Random(1).choice
    rows = ["Total,1", "a,2", '"b\\"",3', '# c,"d', '"e\nf",4', "x,y", ",", "g"]
    title = '"a title\n' * options.get("skip", 0)
    data = (
        title
        + "x,y\n"
        + "".join(pick(rows) + "\n" for _ in range(4000))
        + '"z",1\nTotal,9'
        + "\n" * 9000
    )
    (path := tmp_path / "in.csv").write_text(data)
    fmt = InputFormat("csv", **options)
    expected = outcomes(batches_of(fmt, data.encode()))
    assert outcomes(split_batches(fmt, path, split_size=500)) == expected
    assert [outcome for _, outcome in expected].count("totals-row") == ("footer" not in options)


@pytest.mark.parametrize("kind", ["lines", "csv", "jsonl"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block", [1, 7, 64])
def test_a_line_over_the_limit_is_one_bad_record(monkeypatch, kind, end, block):
    monkeypatch.setattr(text, "LINE_LIMIT", 100)
    lines = ["1", '"' + "é" * 49 + '"', '"' + "é" * 49 + 'x"', "2", '"' + "a" * 999, "3"]
    found = outcomes(batches_of(InputFormat(kind), end.join(lines).encode(), block))
    assert [line for line, outcome in found if outcome == "line-too-long"] == [3, 5]
    assert found[-1][0] == 6


def test_options_that_a_job_does_not_use_are_not_in_its_payload():
    assert Job.csv(delimiter=";").steps()[0].options == {"delimiter": ";"}


def test_two_stray_quotes_do_not_join_two_rows_of_numbers():
    with pytest.raises(ExprserError, match="quoting=False"):
        collect(Job.csv(), 'item,qty\n"Big saw,1\npipe 3",4\n')
    assert collect(Job.csv(), 'to,qty\n"Ada,Flat 1\nLeeds",4\n') == [
        {"to": "Ada,Flat 1\nLeeds", "qty": "4"}
    ]
