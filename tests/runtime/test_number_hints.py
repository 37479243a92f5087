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
        (int, "nail", "mend the step"),
    ],
)
def test_the_hint_names_why_a_number_was_refused(convert, text, cause):
    with pytest.raises(ExprserError) as caught:
        Job.records().map(convert).collect([text])
    assert cause in caught.value.hint
