import json

import pytest

import exprser
from exprser_runtime import Job
from exprser_runtime.review import diff, keygen, sign


@exprser.host_function("geo.country")
def country(ip):
    return ip[:2]


def between(text, old, new):
    return diff(*(exprser.serialize(text, names=names) for names in (old, new)))


def changes(old, new):
    return [(each.change, each.step) for each in diff(old.serialize(), new.serialize()).steps]


def test_signing_changes_nothing_but_the_signers(tmp_path):
    payload = Job.lines().map(len).serialize()
    difference = diff(payload, sign(payload, keygen(tmp_path / "a")[0]))
    assert difference.same and not difference.steps and len(difference.signers_added) == 1
    assert str(difference).startswith("no changes")


def test_new_capabilities_come_before_the_steps():
    old = Job.csv().map(lambda r: r["name"])
    new = Job.csv().map("lambda r: hashlib.md5(r['ssn'].encode()).hexdigest()").map(country)
    difference = diff(old.serialize(), new.serialize())
    assert difference.gained[:3] == (
        "host function geo.country",
        "library group builtins",
        "library group hashlib",
    )
    assert "reads field 'ssn' of the input" in difference.gained
    assert difference.lost == ("reads field 'name' of the input",)
    assert "\n\nnew capabilities:\n+ host function geo.country\n" in str(difference)


def test_a_flow_that_is_new_or_wider_comes_first():
    last_four = Job.csv().map(lambda r: (r["name"], r["card"][-4:])).serialize()
    whole = Job.csv().map(lambda r: (r["name"], r["card"])).serialize()
    assert str(diff(last_four, whole)).startswith(
        "new or wider flows:\n+ input['card'] reaches output column 1: copied (was derived)\n\n"
    )
    assert diff(whole, last_four).flows == diff(Job.csv().serialize(), whole).flows == ()


def test_a_parameters_wider_bounds_show():
    old, new = ({"N": exprser.param("least", int, max=most)} for most in (10, 99))
    assert between("lambda x: x > N.value", old, new).gained == ("parameter least: int, max 99",)


def test_an_inserted_step_does_not_make_later_ones_differ():
    old = Job.lines().map(len).distinct().count()
    new = Job.lines().filter(bool).map(len).distinct().count()
    assert changes(old, new) == [("added", "step 2 (filter)")]
    assert changes(new, old) == [("removed", "step 2 (filter)")]


def test_swapped_sides_of_a_join_show():
    a, b = Job.records(name="a"), Job.records(name="b")
    both = a.union(b)
    assert changes(both.left_join(a), both.left_join(b)) == [("changed", "step 4 (left_join)")]


def test_a_changed_option_shows():
    [change] = diff(Job.lines().take(1).serialize(), Job.lines().take(2).serialize()).steps
    assert change.lines == ("- take(n=1)", "+ take(n=2)")


@pytest.mark.parametrize(("old", "new"), [(5, 6), (1, 1.0), (1, True), (0.0, -0.0), ([1], (1,))])
def test_a_changed_value_shows_before_and_after(old, new):
    text = str(between("lambda x: x == limit", {"limit": old}, {"limit": new}))
    assert f"- limit = {old!r} " in text and f"+ limit = {new!r} " in text


def test_a_change_in_a_helper_shows_at_its_step():
    def job(rate):
        def price(row):
            return row * rate

        return Job.records().map(lambda r: price(r)).count()

    assert changes(job(2), job(3)) == [("changed", "step 2 (map)")]


def test_one_changed_entry_of_a_large_table_is_named():
    table = {n: "a" for n in range(5000)}
    [change] = between("lambda k: t[k]", {"t": table}, {"t": table | {77: "b"}}).steps
    assert change.lines == ("! the value of t changed", "-   77: 'a'", "+   77: 'b'")


def test_a_changed_credential_shows_without_either_value():
    difference = between("lambda x: x == token", {"token": "first-one"}, {"token": "other-one"})
    assert difference.steps[0].lines == ("! the value of token changed",)
    shown = f"{difference}{json.dumps(difference.as_dict())}"
    assert "first-one" not in shown and "other-one" not in shown


def test_a_changed_credential_inside_an_option_or_a_large_table_shows_masked():
    def job(secret):
        table = {str(n): "x" for n in range(500)} | {"password": secret}
        looked_up = Job.records().map(lambda k: exprser.disclose(table)[k])
        return looked_up.aggregate({"token": secret}, max, max).serialize()

    difference = diff(job("first-one"), job("other-one"))
    assert [each.step for each in difference.steps] == ["step 2 (map)", "step 3 (aggregate)"]
    assert "-one" not in str(difference)


def test_every_name_added_to_a_list_shows_and_a_longer_change_names_full():
    old = [f"name{n}" for n in range(400)]

    def shown(count, **options):
        new = [*old[:9], *(f"extra{n}" for n in range(count)), *old[9:]]
        pair = (exprser.serialize("lambda x: x in t", names={"t": t}) for t in (old, new))
        return str(diff(*pair, **options))

    assert shown(11).count("+   'extra") == 11
    assert shown(300).count("+   'extra") < 300 and "--full shows them all" in shown(300)
    assert shown(300, full=True).count("+   'extra") == 300


@pytest.mark.parametrize("wrap", [str, str.encode, lambda t: [1, t], lambda t: {"a": {"b": t}}])
def test_the_changed_stretch_of_long_text_shows(wrap):
    old, new = (wrap(f"{'Dear all, ' * 60}%({name})s{' ok' * 200}") for name in ("dept", "card"))
    [change] = between("lambda x: (t, x)", {"t": old}, {"t": new}).steps
    removed, added = change.lines[-2:]
    assert "%(dept)s" in removed and "%(card)s" in added and len(added) < 120


def test_an_expression_and_a_job_can_be_compared():
    difference = diff(exprser.serialize(len), Job.lines().map(len).serialize())
    assert {each.change for each in difference.steps} == {"added", "removed"}
