import re
from decimal import Decimal

import pytest

from exprser import ExprserError
from exprser_runtime import Job


@pytest.mark.parametrize(
    ("convert", "text", "cause"),
    [
        (float, "12,5", "decimal comma"),
        (float, "0,125", "decimal comma"),
        (float, "1.234,50", "decimal comma"),
        (int, "1,200", "thousands separator"),
        (int, "1,200,000", "thousands separator"),
        (float, "1,200.50", "thousands separator"),
        (int, "1\xa0200", "thousands separator"),
        (int, "12.0", "decimal point"),
        (float, "n/a", "missing value"),
        (int, "", "missing value"),
        (int, "\\N", "missing value"),
        (float, "$5", "currency"),
        (float, None, "missing value"),
        (int, None, "missing value"),
        (Decimal, "12,5", "decimal comma"),
        (int, "nail", "mend the step"),
    ],
)
def test_the_hint_names_why_a_number_was_refused(convert, text, cause):
    with pytest.raises(ExprserError) as caught:
        Job.records().map(convert).collect([text])
    assert cause in caught.value.hint


@pytest.mark.parametrize(
    ("text", "number"),
    [("12,5", 12.5), ("1.234,5", 1234.5), ("\u22125", -5), ("(2.5)", -2.5), ("12 kg", 12)],
)
def test_the_code_in_a_hint_gives_the_number(text, number):
    with pytest.raises(ExprserError) as caught:
        Job.records().map(float).collect([text])
    code = re.search(r"write (.*\))[^)]*;", caught.value.hint)[1]
    assert Job.records().map(f"lambda s: {code}").collect([text]) == [number]
