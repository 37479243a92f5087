"""What a loader allows. A payload has no say in it.

A policy is checked when it is made and never changes, so it can key a cache. Reading one from a
file imports no host function and reads no secret: each is loaded when it is first asked for.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import ExprserError, PayloadError, Span

if TYPE_CHECKING:
    from .ed25519 import Key

_LIMITS = (
    "max_payload_bytes",
    "max_decoded_bytes",
    "max_nodes",
    "max_depth",
    "max_steps",
    "max_output_bytes",
    "input_multiple",
)
_SETTINGS = (
    *_LIMITS,
    "groups",
    "host_functions",
    "trusted_keys",
    "min_signatures",
    "digests",
    "revoked_digests",
    "readable_fields",
    "pseudonym_fields",
    "secrets",
)
MAX_SECRET_BYTES = 1 << 16


class HostFunction(NamedTuple):
    name: str
    """What payloads call it."""
    location: str
    """Where it is imported from, as `module:qualname`."""
    function: Callable[..., Any] | None = None
    """None if it has only been named."""


class _NamedKey(bytes):
    """A public key that remembers the name of the file that it was read from."""

    name: str


class Policy:
    """What a loader allows: a payload's limits, what it may use, and who must have approved it.

    >>> Policy(groups=["builtins", "math"], readable_fields=["qty"]).restricts_fields
    True

    The allow-lists `groups`, `trusted_keys`, `digests` and `readable_fields` allow everything when
    None, and nothing when empty. `host_functions` takes marked functions, modules (or their names)
    that hold some, or a mapping from names to `"module:function"`. `trusted_keys` takes public keys
    as PEM files or bytes. `secrets` maps each name to a key file's path, or to the key as bytes.
    """

    __slots__ = (*_SETTINGS, "_hash")

    max_payload_bytes: int
    max_decoded_bytes: int
    max_nodes: int
    max_depth: int
    max_steps: int
    max_output_bytes: int
    input_multiple: int
    groups: frozenset[str] | None
    host_functions: tuple[HostFunction, ...]
    trusted_keys: frozenset[bytes] | None
    min_signatures: int | None
    digests: frozenset[str] | None
    revoked_digests: frozenset[str]
    readable_fields: frozenset[str] | None
    pseudonym_fields: frozenset[str]
    secrets: Mapping[str, str | bytes]
    _hash: int

    def __init__(
        self,
        *,
        max_payload_bytes: int = 64 << 20,
        max_decoded_bytes: int = 512 << 20,
        max_nodes: int = 20_000,
        max_depth: int = 100,
        max_steps: int = 10_000_000,
        max_output_bytes: int = 64 << 20,
        input_multiple: int = 64,
        groups: Iterable[str] | None = None,
        host_functions: Iterable[Callable[..., Any] | ModuleType | HostFunction | str] = (),
        trusted_keys: Iterable[Key] | None = None,
        min_signatures: int | None = None,
        digests: Iterable[str] | None = None,
        revoked_digests: Iterable[str] = (),
        readable_fields: Iterable[str] | None = None,
        pseudonym_fields: Iterable[str] = (),
        secrets: Mapping[str, str | os.PathLike[str] | bytes] = MappingProxyType({}),
    ) -> None:
        sizes = max_payload_bytes, max_decoded_bytes, max_nodes, max_depth
        checked = (
            *map(_limit, _LIMITS, (*sizes, max_steps, max_output_bytes, input_multiple)),
            None if groups is None else _groups(groups),
            _host_functions(host_functions),
            None if trusted_keys is None else _keys(trusted_keys),
            None if min_signatures is None else _limit("min_signatures", min_signatures),
            None if digests is None else _digests("digests", digests),
            _digests("revoked_digests", revoked_digests),
            None if readable_fields is None else _field_names("readable_fields", readable_fields),
            _field_names("pseudonym_fields", pseudonym_fields),
            _secrets(secrets),
        )
        # A host function need not be hashable.
        key = hash(checked[: len(_LIMITS)])
        for name, value in zip(self.__slots__, (*checked, key), strict=True):
            object.__setattr__(self, name, value)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Policy:
        """The policy in a TOML file. Key files are found relative to it."""
        import tomllib

        try:
            with open(path, encoding="utf-8-sig") as file:
                settings = tomllib.loads(file.read())
            _check_order(settings)
            folder = os.path.dirname(path)
            if "trusted_keys" in settings:
                keys = _listed("trusted_keys", settings["trusted_keys"], str)
                settings["trusted_keys"] = [os.path.join(folder, key) for key in keys]
            secrets = _secret_table(settings.get("secrets", {}))
            settings["secrets"] = {name: os.path.join(folder, secrets[name]) for name in secrets}
            return cls.from_settings(settings)
        except OSError as error:
            refusal = _bad(f"cannot read the policy: {error.strerror}")
        except (ValueError, RecursionError) as error:
            refusal = _bad(f"the policy is not valid TOML: {error}")
        except ExprserError as error:
            refusal = error
        raise ExprserError(refusal.code, refusal.message, refusal.hint, Span(os.fspath(path)))

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Policy:
        """The policy that plain data describes, as `settings` gives it or a file holds it."""
        for name in settings:
            if name not in _SETTINGS:
                raise _bad(f"unknown setting {name!r}", f"the settings are {', '.join(_SETTINGS)}")
        if not isinstance(settings.get("host_functions", {}), Mapping):
            raise _bad("host_functions must be a table", _HOST_HINT)
        return cls(**settings)

    def settings(self) -> dict[str, Any]:
        """This policy as plain data, for another process. It holds any key given as bytes."""
        settings = self._fields()
        for name, value in settings.items():
            if isinstance(value, frozenset):
                settings[name] = sorted(value)
        if self.trusted_keys:
            settings["trusted_keys"] = sorted(map(bytes, self.trusted_keys))
        hosts = {host.name: host.location for host in self.host_functions}
        return settings | {"host_functions": hosts, "secrets": dict(self.secrets)}

    def replace(self, **changes: Any) -> Policy:
        """A copy of this policy with other values for some settings."""
        return Policy(**self._fields() | changes)

    @property
    def needs_approval(self) -> bool:
        """Whether only payloads that are signed, or whose digests are listed, may load."""
        return (self.trusted_keys, self.min_signatures, self.digests) != (None, None, None)

    def without_approval(self) -> Policy:
        """This policy for a payload that is yet to be approved. Revocations still hold."""
        return self.replace(trusted_keys=None, min_signatures=None, digests=None)

    def key_name(self, key: bytes) -> str:
        """The name of a trusted key's file, without `.pub`. Empty for any other key."""
        named = (each for each in self.trusted_keys or () if isinstance(each, _NamedKey))
        return next((each.name for each in named if each == key), "")

    def secret(self, name: str) -> bytes:
        """The key that payloads call `name`. Errors leave out the path, in case it is a key."""
        if name not in self.secrets:
            raise PayloadError(
                "unknown-secret",
                f"the policy provides no secret {name!r}",
                f'under [secrets] in the policy, name its key file: {name} = "{name}.key"',
            )
        key = self.secrets[name]
        if isinstance(key, str):
            try:
                with open(key, "rb") as file:
                    key = file.read(MAX_SECRET_BYTES + 1)
            except OSError as error:
                message = f"cannot read the key file of the secret {name!r}: {error.strerror}"
                raise ExprserError("bad-secret", message, _SECRET_HINT) from None
        if not 0 < len(key) <= MAX_SECRET_BYTES:
            message = f"the secret {name!r} must have from 1 to {MAX_SECRET_BYTES:,} bytes"
            raise ExprserError("bad-secret", message, _SECRET_HINT)
        return key

    def with_keys(self, names: Iterable[str] | None = None) -> Policy:
        """This policy with its secrets read, for a process that cannot read their files.

        With `names`, the other secrets are left out.
        """
        keys = {name: self.secret(name) for name in (self.secrets if names is None else names)}
        return self if keys == self.secrets else self.replace(secrets=keys)

    @property
    def restricts_fields(self) -> bool:
        """Whether this is a field policy, which limits the fields that a job may read."""
        return self.readable_fields is not None or bool(self.pseudonym_fields)

    @property
    def host_names(self) -> tuple[str, ...]:
        """The names of the host functions that this policy provides."""
        return tuple(host.name for host in self.host_functions)

    def host(self, name: str) -> Callable[..., Any]:
        """The host function that payloads call `name`."""
        for host in self.host_functions:
            if host.name == name:
                return host.function or _import_host(host)
        raise PayloadError("unknown-host-function", f"the policy provides no {name!r}")

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SETTINGS}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Policy is frozen; use replace()")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a Policy is frozen; use replace()")

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self._fields() == other._fields() if isinstance(other, Policy) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy.from_settings, (self.settings(),)

    def __repr__(self) -> str:
        usual = DEFAULT.settings()
        shown = self.settings() | {"secrets": dict.fromkeys(self.secrets, ...)}
        changed = [f"{k}={v!r}" for k, v in shown.items() if v != usual[k]]
        return f"Policy({', '.join(changed)})"


_HOST_HINT = 'write [host_functions], then a line such as "geo.country" = "geo:country" for each'
_SECRET_HINT = "name a file of random bytes, such as `openssl rand -out pepper.key 32` writes"


def _bad(message: str, hint: str = "") -> ExprserError:
    return ExprserError("bad-policy", message, hint)


def _limit(name: str, value: object) -> int:
    least = 0 if name == "input_multiple" else 1
    if type(value) is not int or value < least:
        raise _bad(f"{name} must be a whole number of at least {least}, not {value!r}")
    return value


def _listed(name: str, items: object, kind: Any = object) -> list[Any]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise _bad(f"{name} must be a list", "put a single item in [...] too")
    listed = list(items)
    for item in listed:
        if not isinstance(item, kind):
            raise _bad(f"{name} cannot hold a value of type {type(item).__name__}")
    return listed


def _groups(groups: Iterable[str]) -> frozenset[str]:
    from .library import GROUPS

    known = set(GROUPS)
    chosen = frozenset(_listed("groups", groups, str))
    if unknown := chosen - known:
        raise _bad(f"unknown group {min(unknown)!r}", f"the groups are {', '.join(sorted(known))}")
    return chosen


def _digests(name: str, digests: Iterable[str]) -> frozenset[str]:
    chosen = frozenset(digest.lower() for digest in _listed(name, digests, str))
    for digest in chosen:
        if len(digest) != 64 or digest.strip("0123456789abcdef"):
            raise _bad(f"{digest!r} is not a digest", "`exprser inspect` shows all 64 hex digits")
    return chosen


def _keys(keys: Iterable[Key]) -> frozenset[bytes]:
    from .ed25519 import is_path, public_key

    found = []
    for source in _listed("trusted_keys", keys, (bytes, str, os.PathLike)):
        key = public_key(source)
        if is_path(source):
            key = _NamedKey(key)
            key.name = os.path.basename(source).removesuffix(".pub")
        found.append(key)
    return frozenset(found)


def _field_names(name: str, fields: Iterable[str]) -> frozenset[str]:
    return frozenset(_listed(name, fields, str))


def _check_order(settings: Mapping[str, Any]) -> None:
    """In TOML, a line that is added below a table's heading belongs to that table."""
    for table, entries in settings.items():
        if table not in _SETTINGS or not isinstance(entries, dict):
            continue
        for name, value in entries.items():
            if name in _SETTINGS and not isinstance(value, str):
                raise _bad(f"{name} is inside the table [{table}]", f"move it above [{table}]")


def _secret_table(secrets: Any) -> Mapping[str, Any]:
    if not isinstance(secrets, Mapping) or not all(
        type(name) is str and name.isidentifier() and isinstance(key, str | bytes | os.PathLike)
        for name, key in secrets.items()
    ):
        raise _bad(
            "secrets must be a table of names and key files",
            'write [secrets], then a line such as pepper = "pepper.key" for each',
        )
    return secrets


def _secrets(secrets: Any) -> Mapping[str, str | bytes]:
    items = sorted(_secret_table(secrets).items())
    return MappingProxyType(
        {name: key if isinstance(key, bytes) else os.path.abspath(key) for name, key in items}
    )


def _host_functions(sources: Iterable[Any]) -> tuple[HostFunction, ...]:
    if isinstance(sources, Mapping):
        sources = [_named_host(name, location) for name, location in sources.items()]
    found: dict[str, HostFunction] = {}
    for source in _listed("host_functions", sources):
        for host in [source] if isinstance(source, HostFunction) else _marked_hosts(source):
            other = found.setdefault(host.name, host)
            rivals = host.function and other.function and host.function != other.function
            if rivals or other.location != host.location:
                raise _bad(f"two host functions are named {host.name!r}")
    return tuple(found[name] for name in sorted(found))


def _named_host(name: str, location: object) -> HostFunction:
    if not isinstance(location, str) or not all(location.partition(":")):
        raise _bad(f'the host function {name!r} needs a place, as "module:function"', _HOST_HINT)
    return HostFunction(name, location)


def _marked_hosts(source: Any) -> list[HostFunction]:
    from .marks import host_name

    if isinstance(source, str):
        source = _import(source)
    members = list(vars(source).values()) if isinstance(source, ModuleType) else [source]
    hosts = [
        HostFunction(name, f"{member.__module__}:{getattr(member, '__qualname__', '')}", member)
        for member in members
        if callable(member) and (name := host_name(member))
    ]
    if not hosts:
        raise _bad(
            f"{getattr(source, '__name__', type(source).__name__)} provides no host function",
            'mark each one with @exprser.host_function("name")',
        )
    return hosts


def _import(module: str, qualname: str = "") -> Any:
    try:
        found = import_module(module)
        for part in filter(None, qualname.split(".")):
            found = getattr(found, part)
    except Exception as error:
        location = f"{module}:{qualname}" if qualname else module
        raise ExprserError(
            "host-function-import",
            f"cannot import {location}: {error!r}",
            "define host functions at the top level of a module that is installed or on PYTHONPATH",
        ) from error
    return found


def _import_host(host: HostFunction) -> Callable[..., Any]:
    from .marks import host_name

    function: Callable[..., Any] = _import(*host.location.split(":", 1))
    if host_name(function) != host.name:
        raise _bad(f"{host.location} is not marked @exprser.host_function({host.name!r})")
    return function


DEFAULT = Policy()
