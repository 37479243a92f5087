import os
from collections import namedtuple

import pytest

import exprser
from exprser import disclose
from exprser.values import credentials
from shipping import agrees, refusal


@pytest.mark.parametrize(
    "key",
    [
        "password",
        "DB_PASSWORD",
        "PASSWORD_DB",
        "apiKey",
        "x-api-key",
        "aws_secret_access_key",
        "token",
        b"secret",
    ],
)
def test_a_mapping_with_a_credential_does_not_travel_whole(key):
    config = {"limit": 1, key: "hunter2"}
    error = refusal(lambda name: config[name])
    assert error.code == "credential"
    assert repr(key) in error.message
    assert "exprser.disclose(config)" in error.hint
    assert "hunter2" not in str(error)


@pytest.mark.parametrize(
    "config",
    [
        {"db": {"hosts": [{"password": "hunter2"}]}},
        [("a", {"api_keys": ["hunter2"]})],
        {"url": "postgres://me:hunter2@db/sales"},
        {"id": "AKIA" + "A" * 16},
        namedtuple("Login", "user password")("me", "hunter2"),
    ],
)
def test_a_credential_is_found_at_any_depth_and_by_its_shape(config):
    assert refusal(lambda: config).code == "credential"


@pytest.mark.parametrize(
    "table",
    [
        {"password": 17, "token": 0.5},
        {"max_tokens": "many", "tokenizer": "bpe", "author": "me", "key": "id", "compass": "N"},
        {"password": "", "secret": None},
        {"url": "https://example.org:8080/a@b"},
        ["password", "token"],
    ],
)
def test_ordinary_tables_travel(table):
    agrees(lambda key: key in table, "token")


def test_a_credential_can_be_shipped_on_purpose():
    german = {"password": "Passwort"}
    agrees(lambda word: disclose(german).get(word), "password")
    agrees(lambda word: word == german["password"], "Passwort")


def test_only_the_variables_that_are_read_leave_the_environment(monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    monkeypatch.setenv("OTHER", "hunter2")
    for function in (
        lambda x: x + os.environ["REGION"],
        lambda x: x + os.environ.get("REGION", "us") + os.environ.get("ABSENT", "us"),
        lambda x: x + os.getenv("REGION") + os.getenv("ABSENT", default="us"),
        lambda x: "OTHER" in os.environ,
        lambda x: os.environ["ABSENT"] if x else None,
    ):
        assert b"hunter2" not in agrees(function, "", "a")


def test_the_environment_never_travels_whole():
    copy = dict(os.environ)
    for function in (
        lambda x: os.environ[x],
        lambda x: os.getenv(x),
        lambda x: x in os.environ,
        lambda x: dict(os.environ),
        lambda x: os.environ.items(),
        lambda x: exprser.disclose(os.environ)[x],
        lambda x: copy[x],
    ):
        assert refusal(function).code == "environment"


def test_find_gives_the_secret_text_itself():
    assert [*credentials.find("API_KEY", "abc")] == [(None, "abc")]
    assert [*credentials.find("config", {"a": {"token": "abc"}})] == [("token", "abc")]
    assert [*credentials.find("note", "use ghp_" + "a" * 36 + " here")] == [
        (None, "ghp_" + "a" * 36)
    ]
