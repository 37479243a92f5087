"""File systems behind URLs, through fsspec."""

from __future__ import annotations

import re
from typing import Any

from exprser.errors import ExprserError

from ..formats.compression import compression_of

SILENCE_SECONDS = 120
"""How long a web server may send nothing. A transfer as a whole may take any time."""
_VERSIONS = {"size", "ETag", "etag", "generation", "mtime", "modify", "modificationTime"}
"""What fsspec's back ends call the details that a write changes."""


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def shown(text: str) -> str:
    """`text`, with no password or query in its URLs, since a query may hold a signature."""
    text = re.sub(r"(?<=://)[^/]*@", "", text)
    return re.sub(r"\?[^/\s]*=\S*", "", text)


def file_system(url: str) -> tuple[Any, str]:
    """The file system of `url`, which remembers no earlier listing, and the path there."""
    import fsspec

    try:
        found, path = fsspec.core.url_to_fs(url, **(_web_options(url) if is_web(url) else {}))
    except (ImportError, ValueError) as error:
        raise ExprserError(
            "unsupported-url",
            f"cannot use {shown(url)}: {shown(str(error))}",
            "check the scheme, and install the package that fsspec needs for it",
        ) from None
    found.invalidate_cache()
    return found, _encoded(url) if is_web(url) else path


def has_changed(file: Any) -> bool:
    """Whether the object behind an open fsspec file is no longer the one that was opened."""
    before = file.details
    file.fs.invalidate_cache()
    try:
        now = file.fs.info(file.path)
    except FileNotFoundError:
        return True
    return any(before[key] != now[key] for key in _VERSIONS & before.keys() & now.keys())


def url_error(error: BaseException, url: str, action: str = "read") -> ExprserError:
    """`error` with a code. Each of fsspec's back ends has error types of its own."""
    if is_web(url) and error.__cause__:  # fsspec reports every failure there as a missing file.
        error = error.__cause__
    reason = f"{type(error).__name__}: {error}"
    hint = "check the address, and the credentials that its file system needs"
    if isinstance(error, TimeoutError):
        reason, hint = "the server has stopped answering", "try again later"
    elif status := getattr(error, "status", None):
        reason = f"HTTP {status} {getattr(error, 'message', '')}"
    return ExprserError("url-error", shown(f"cannot {action} {url} ({reason})"), hint)


def _web_options(url: str) -> dict[str, Any]:
    from urllib.parse import urlsplit

    import aiohttp
    import fsspec

    # A redirect often leads to a signed URL, which must not be encoded afresh.
    session: dict[str, Any] = {"requote_redirect_url": False}
    parts = urlsplit(url)
    if compression_of(parts.path):
        # Some servers label a .gz file `Content-Encoding: gzip`. Its reader decompresses it.
        session |= {"auto_decompress": False, "skip_auto_headers": ["Accept-Encoding"]}
    session |= fsspec.config.conf.get(parts.scheme, {}).get("client_kwargs", {})
    timeout = aiohttp.ClientTimeout(None, sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)
    return {"encoded": True, "timeout": timeout, "client_kwargs": session}


def _encoded(url: str) -> str:
    """`url` as it goes out. What is already percent-encoded must stay so, or a signature fails."""
    from urllib.parse import quote, urlsplit

    parts = urlsplit(url)
    path, query = (quote(part, safe="%/:@!$&'()*+,;=?[]") for part in (parts.path, parts.query))
    return parts._replace(path=path, query=query, fragment="").geturl()
