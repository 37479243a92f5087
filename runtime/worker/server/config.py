"""Reads a worker's teams, datasets, policies and tokens, at start-up and on each reload.

Reading either gives a whole configuration or raises, so a bad file changes nothing.
"""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from exprser.errors import ExprserError, Span
from exprser.policy import Policy

from ...formats import input_format
from ...io.storage import file_errors, is_url
from ...sandbox.limits import parse_size
from ..tokens import read_or_create_tokens
from .settings import WorkerSettings

PolicyReader = Callable[[str | None], Policy]
"""Gives the policy in a file, or for None the one that the command line names."""

_SIZES = ("memory", "spill", "max_body", "store_size")
_LIMITS = (*_SIZES, "timeout", "cpu", "workers", "queue", "max_jobs")


class Dataset(NamedTuple):
    paths: list[str]
    format: str | None
    options: dict[str, Any]
    """The reader's options, which are fixed along with the format."""


class TeamConfig(NamedTuple):
    name: str
    """Empty for the one team of a worker that has no configuration file."""
    token_file: str
    tokens: list[str]
    policy: Policy
    settings: WorkerSettings
    datasets: Mapping[str, Dataset]


class Config(NamedTuple):
    teams: list[TeamConfig]
    metrics_tokens: list[str]


def read_config(settings: WorkerSettings, read_policy: PolicyReader) -> Config:
    with file_errors():
        if settings.config:
            return _from_file(settings.config, settings, read_policy)
        assert settings.token_file
        tokens = read_or_create_tokens(settings.token_file)
        team = TeamConfig(
            "", settings.token_file, tokens, read_policy(None).with_keys(), settings, {}
        )
        return _checked([team], settings.metrics_token_file)


def _from_file(path: str, settings: WorkerSettings, read_policy: PolicyReader) -> Config:
    folder = os.path.dirname(os.path.abspath(path))
    try:
        with open(path, encoding="utf-8-sig") as file:
            top = tomllib.loads(file.read())
    except (ValueError, RecursionError) as error:
        message = f"the configuration is not valid TOML: {error}"
        raise ExprserError("bad-config", message, "save it as UTF-8 TOML", Span(path)) from None
    try:
        _check_keys("the configuration", top, ("datasets", "teams", "metrics_token_file"))
        datasets = {name: _dataset(name, x, folder) for name, x in _named(top, "datasets").items()}
        if "teams" not in top:
            raise _bad("it names no team", 'add [teams.NAME], with token_file = "NAME.token"')
        teams = [
            _team(name, table, folder, settings, datasets, read_policy)
            for name, table in _named(top, "teams").items()
        ]
        metrics = _path(top, "metrics_token_file", folder) or settings.metrics_token_file
        return _checked(teams, metrics)
    except ExprserError as error:
        raise ExprserError(
            error.code, error.message, error.hint, error.span or Span(path)
        ) from None


def _checked(teams: list[TeamConfig], metrics_file: str | None) -> Config:
    metrics = read_or_create_tokens(metrics_file, may_be_empty=True) if metrics_file else []
    owners: dict[str, str] = dict.fromkeys(metrics, "/metrics")
    for team in teams:
        for token in team.tokens:
            if (owner := owners.setdefault(token, team.name)) != team.name:
                message = f"{owner} and {team.name or 'the worker'} have the same token"
                raise _bad(message, "give each a token file of its own")
    return Config(teams, metrics)


def _dataset(name: str, given: Any, folder: str) -> Dataset:
    options = dict(given) if isinstance(given, dict) else {"path": given}
    paths, kind = options.pop("path", None), options.pop("format", None)
    paths = paths if isinstance(paths, list) else [paths]
    if not paths or not all(isinstance(path, str) and path for path in paths):
        hint = f'write {name} = "data/*.csv", or {name} = {{path = "data/", format = "csv"}}'
        raise _bad(f"the dataset {name} needs a path, or a list of paths", hint)
    if kind is None and options:
        hint = 'add format = "csv", or the format that it has'
        raise _bad(f"the dataset {name} sets {min(options)!r:.60}, but no format", hint)
    if kind is not None:
        input_format(kind, options)
    paths = [path if is_url(path) else os.path.join(folder, path) for path in paths]
    return Dataset(paths, kind, options)


def _team(
    name: str,
    table: Any,
    folder: str,
    settings: WorkerSettings,
    datasets: Mapping[str, Dataset],
    read_policy: PolicyReader,
) -> TeamConfig:
    _check_keys(f"the team {name}", table, ("token_file", "policy", "datasets", *_LIMITS))
    if not (token_file := _path(table, "token_file", folder)):
        raise _bad(f"the team {name} has no token_file", f'add token_file = "{name}.token"')
    if not isinstance(granted := table.get("datasets", []), list):
        raise _bad(f"the datasets of {name} must be a list", "put a single name in [...] too")
    for each in granted:
        if not isinstance(each, str) or each not in datasets:
            raise _bad(
                f"{name} is granted the unknown dataset {each!r:.60}", "add it to [datasets]"
            )
    limits: Any = {key: _limit(name, key, table[key]) for key in _LIMITS if key in table}
    policy = read_policy(_path(table, "policy", folder)).with_keys()
    tokens = read_or_create_tokens(token_file, may_be_empty=True)
    chosen = {each: datasets[each] for each in granted}
    return TeamConfig(name, token_file, tokens, policy, settings._replace(**limits), chosen)


def _limit(team: str, key: str, value: Any) -> float:
    refusal = _bad(f"the {key} of {team} cannot be {value!r:.60}", "give what its option takes")
    if key in _SIZES:
        try:
            return parse_size(value)
        except ExprserError:
            raise refusal from None
    kinds = (int, float) if key == "timeout" else (int,)
    if type(value) not in kinds or not (0 < value <= 1e6 or (key, value) == ("queue", 0)):
        raise refusal
    return value  # type: ignore[no-any-return]


def _named(top: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := top.get(key, {}), dict):
        raise _bad(f"{key} must be a table", f"write it as [{key}]")
    for name in table:
        if not re.fullmatch(r"[\w.-]{1,64}", name):
            raise _bad(f"{name!r:.80} is not a name", "use up to 64 letters, digits, _, . and -")
    return table


def _check_keys(what: str, table: Any, known: tuple[str, ...]) -> None:
    if not isinstance(table, dict):
        raise _bad(f"{what} must be a table", "write it as [teams.NAME]")
    if unknown := table.keys() - known:
        raise _bad(f"{what} has no setting {min(unknown)!r:.60}", f"it takes {', '.join(known)}")


def _path(table: dict[str, Any], key: str, folder: str) -> str | None:
    if key not in table:
        return None
    if not isinstance(table[key], str) or not table[key] or "\0" in table[key]:
        raise _bad(f"{key} must be a file's path", "write it in quotes")
    return os.path.join(folder, table[key])


def _bad(message: str, hint: str) -> ExprserError:
    return ExprserError("bad-config", message, hint)
