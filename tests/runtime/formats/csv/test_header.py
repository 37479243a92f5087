import pytest

from exprser import ExprserError
from exprser.analysis.fields import Fields
from exprser_runtime.formats import InputFormat, read_stream
from reading import batches_of, records

SALES = InputFormat("csv", fields=Fields(("item", "qty"), (), True))
EXPECTED = [{"item": "nail, long", "qty": "2"}, {"item": "saw", "qty": "1"}]
ROWS = '"nail, long",2\nsaw,1\n'


def read(text, always=(), block=None, **options):
    fmt = InputFormat("csv", fields=Fields(always, (), True), **options)
    return records(batches_of(fmt, text.encode(), block))


@pytest.mark.parametrize("block", [1, None])
@pytest.mark.parametrize(
    "text",
    [
        "item,qty\n" + ROWS,
        "item;qty\nnail, long;2\nsaw;1",
        "item\tqty\r\nnail, long\t2\r\nsaw\t1\r\n",
        "item|qty\rnail, long|2\rsaw|1\r",
        'item, qty\n"nail, long", 2\nsaw,  1',
        '"qty", "item"\n2, "nail, long"\n1, "saw"',
        "sep=;\nitem;qty\nnail, long;2\nsaw;1",
        "\ufeff Item ,QTY\xa0\n" + ROWS,
        "\n,\n  \nitem,qty\n,\n" + ROWS + "\n , \n,,,\n",
        "Sales, by item\nExported today,\n\nitem,qty\n" + ROWS,
        'Sales;\n"two\nlines";\n;\nItem;Qty\nnail, long;2\nsaw;1',
        'item,qty,,\n"nail, long",2,,\nsaw,1,,\n',
    ],
)
def test_the_ways_that_people_save_a_table_give_the_same_records(text, block):
    assert read(text, ("item", "qty"), block) == EXPECTED


def test_a_skipped_title_and_a_renamed_column_are_noted():
    notes = [n for b in batches_of(SALES, b"Title\nItem,qty\na,1\n") for n in b.notes]
    assert notes == [
        "in: skipped a title above the header, which is on line 2",
        "in: read the column 'Item' as 'item'",
    ]


def test_spaces_in_values_are_kept_unless_the_header_is_spaced_alike():
    assert read("a,b\n1, 2\n") == [{"a": "1", "b": " 2"}]
    assert read("a, b\n1, 2\n", delimiter=",") == [{"a": "1", "b": " 2"}]
    assert read('a, b\n1, " 2"\n') == [{"a": "1", "b": " 2"}]


def test_an_exact_name_wins():
    assert read("QTY,qty\n1,2\n", ("qty",)) == [{"QTY": "1", "qty": "2"}]


def test_a_title_that_repeats_a_column_name_is_not_the_header():
    assert read("Sales\nsales,region\n1,N\n", ("sales",)) == [{"sales": "1", "region": "N"}]


def test_a_single_column_keeps_a_value_that_repeats_its_name():
    assert read("Name\nname\nAda\n", ("name",)) == [{"name": "name"}, {"name": "Ada"}]


def test_an_unnamed_first_column_is_kept():
    assert read(",x\n0,a\n") == [{"": "0", "x": "a"}]


def test_the_rows_below_settle_a_header_with_two_delimiters():
    assert read("item;price, EUR\nsaw;7\n") == [{"item": "saw", "price, EUR": "7"}]
    assert read("1,5;2,5\n", header=False, delimiter=";") == [["1,5", "2,5"]]


@pytest.mark.parametrize("text", ["", "\n\n", "item,qty", ",\n"])
def test_a_file_with_no_rows_has_no_records(text):
    assert read(text, ("item",)) == []


@pytest.mark.parametrize(
    ("text", "always", "shown"),
    [
        ("item;count\na;1\n", ("item", "qty"), "no column 'qty'; the columns are 'item', 'count'"),
        ("Title\nitem,count\n", ("qty",), "no column 'qty'; the columns are 'item', 'count'"),
        ("Title\nitem,qty\na,1\nkind,qty\n", ("qty",), "lines 2 and 4 could both be"),
        ("item,kind\na,b\nc,qty\n", ("qty",), "no column 'qty'; the columns are 'item', 'kind'"),
        ("Qty,QTY\n", ("qty",), "'qty' could be any of the columns 'Qty', 'QTY'"),
        ("a,qty,qty\n", ("qty",), "columns 2 and 3 are both named 'qty'"),
        ("a,b, a\n", (), "columns 1 and 3 are both named 'a'"),
        ("a,b;c\n1,2;3\n", (), "the delimiter could be ',' or ';'"),
    ],
)
def test_a_header_that_does_not_settle_the_columns_is_an_error(text, always, shown):
    with pytest.raises(ExprserError) as caught:
        read(text, always)
    assert shown in caught.value.message


@pytest.mark.parametrize("title", ["Sales", "Sales;"])
def test_a_title_that_no_column_name_rules_out_is_never_read_silently(title):
    with pytest.raises(ExprserError, match="skip=1"):
        read(f"{title}\nitem;qty\na;1\nb;2\n")


def test_a_header_in_another_encoding_names_the_option_and_not_a_column():
    with pytest.raises(ExprserError, match="undecodable-input"):
        batches_of(SALES, "item,qty\na,1\n".encode("utf-16"))


def test_a_plain_header_is_settled_without_waiting_for_more_rows():
    arrivals = [b"item,qty\nsaw,1\n"]
    assert next(read_stream(SALES, lambda size: arrivals.pop())).records == EXPECTED[1:]
