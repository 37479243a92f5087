import pytest

from exprser_runtime import Job


@pytest.mark.cluster
def test_every_method_of_an_rdd_exists_or_has_a_hint():
    from pyspark import RDD

    for name in (name for name in dir(RDD) if name[0] != "_" and not hasattr(Job, name)):
        with pytest.raises(AttributeError, match="; use "):
            getattr(Job.records(), name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("glom", [[1, 2, 6]]),
        ("variance", [pytest.approx(14 / 3)]),
        ("sampleVariance", [pytest.approx(7)]),
        ("sampleStdev", [pytest.approx(7**0.5)]),
        ("countApproxDistinct", [3]),
    ],
)
def test_a_hint_works_when_followed(name, expected):
    with pytest.raises(AttributeError) as caught:
        getattr(Job.records(), name)
    hint = str(caught.value).partition("; use ")[2]
    assert eval(f"Job.records().{hint}").collect([1, 2, 6]) == expected
