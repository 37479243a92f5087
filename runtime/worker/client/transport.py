"""The client's HTTP. A body is sent while the response is read, so results flow as input arrives.

It follows no redirect and reads no proxy setting, so the token goes only where it was pointed.
"""

from __future__ import annotations

import http.client
import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from exprser.errors import ExprserError

from ...sandbox import messages
from ..protocol import MSGPACK, is_loopback
from .sources import RequestBody

_CONNECT_SECONDS = 30
_MAX_ERROR = 1 << 20


class Stale(Exception):
    """A kept connection turned out to be closed."""


class Transport:
    """Thread-safe. It keeps connections for later requests."""

    def __init__(
        self, url: str, token: str, ca_file: str | None, plain_http: bool, timeout: float | None
    ) -> None:
        try:
            place = urlsplit(url if "://" in url else f"http://{url}")
            host, port = place.hostname or "", place.port
            if place.scheme not in ("http", "https") or not host or "@" in place.netloc:
                raise ValueError
            if not (url.isascii() and url.isprintable()) or " " in url:
                raise ValueError
        except ValueError:
            hint = "give one such as http://127.0.0.1:8750, with no user or password"
            raise ExprserError("bad-url", "this is not a worker's address", hint) from None
        self._secure = place.scheme == "https"
        if not (self._secure or plain_http or is_loopback(host)):
            raise ExprserError(
                "tls-required",
                f"the token and the data would go to {host} in the clear",
                "use https://, or accept that with --plain-http (plain_http=True)",
            )
        self._connect = partial(http.client.HTTPConnection, host, port or 80, _CONNECT_SECONDS)
        if self._secure:
            import ssl

            context = ssl.create_default_context(cafile=ca_file)
            self._connect = partial(
                http.client.HTTPSConnection,
                *(host, port or 443),
                timeout=_CONNECT_SECONDS,
                context=context,
            )
        self._address, self._prefix = place.netloc, place.path.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}", "Accept": MSGPACK}
        self._timeout = timeout
        self._kept: list[http.client.HTTPConnection] = []

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._kept.pop().close()

    @contextmanager
    def request(
        self, method: str, path: str, body: RequestBody
    ) -> Iterator[http.client.HTTPResponse]:
        """A successful response. Raises the worker's error, or `Stale` if it is safe to repeat."""
        connection, reused = self._connection(reuse=body.repeatable)
        sender = _Sender(connection.sock, body)
        keep = False
        try:
            try:
                self._send(connection, method, path, body, sender)
                response = connection.getresponse()
            except (OSError, http.client.HTTPException) as error:
                if sender.failure:
                    raise sender.failure from None
                if reused and isinstance(error, ConnectionError):
                    raise Stale from None
                raise self.cut(error) from None
            with response:
                try:
                    if response.status != 200:
                        raise self._refusal(response)
                    yield response
                except ExprserError as error:
                    raise sender.failure or error from None
                finally:
                    keep = response.isclosed() and not response.will_close and sender.finished
        finally:
            if keep:
                self._kept.append(connection)
            else:
                sender.stop()
                connection.close()

    def read(self, response: http.client.HTTPResponse, size: int) -> bytes:
        """What has arrived, up to `size` bytes. Empty at the end."""
        try:
            return response.read1(size) or response.read()
        except (OSError, http.client.HTTPException) as error:
            raise self.cut(error) from None

    def cut(self, reason: object) -> ExprserError:
        return ExprserError(
            "connection-lost",
            f"the answer from {self._address} stopped before its end: {reason}",
            "any results so far are incomplete; check the worker and run the job again",
        )

    def _connection(self, reuse: bool) -> tuple[http.client.HTTPConnection, bool]:
        with suppress(IndexError):
            if reuse:
                return self._kept.pop(), True
        connection = self._connect()
        try:
            connection.connect()
        except (OSError, UnicodeError) as error:
            connection.close()
            raise ExprserError(
                "worker-unreachable",
                f"cannot reach {self._address}: {error}",
                "check the address, that the worker is running, and for https its --ca-file",
            ) from None
        connection.sock.settimeout(self._timeout)
        return connection, False

    def _send(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: RequestBody,
        sender: _Sender,
    ) -> None:
        headers = {**self._headers, "Content-Type": body.content_type}
        if isinstance(body.content, bytes):
            connection.request(method, self._prefix + path, body.content, headers)
            return
        headers["Transfer-Encoding"] = "chunked"
        connection.putrequest(method, self._prefix + path)
        for header in headers.items():
            connection.putheader(*header)
        connection.endheaders()
        if self._secure:
            sender.run()  # Two threads cannot share a TLS connection.
        else:
            sender.start()

    def _refusal(self, response: http.client.HTTPResponse) -> ExprserError:
        with suppress(ValueError, LookupError, TypeError, OSError, http.client.HTTPException):
            return error_from(json.loads(response.read(_MAX_ERROR))["error"])
        return not_a_worker(f"its status is {response.status}")


class _Sender(threading.Thread):
    def __init__(self, channel: socket.socket, body: RequestBody) -> None:
        super().__init__(daemon=True)
        self._channel, self._content = channel, body.content
        self.finished = isinstance(body.content, bytes)
        self.failure: Exception | None = None
        """Why the input could not be read."""

    def run(self) -> None:
        assert not isinstance(self._content, bytes)
        try:
            for chunk in self._content():
                if chunk and not self._put(chunk):
                    return
        except Exception as error:
            self.failure = error
            self.stop()  # So that the worker cannot take what it has for the whole input.
        else:
            self.finished = self._put(b"")

    def _put(self, chunk: bytes) -> bool:
        try:
            self._channel.sendall(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        except OSError:
            return False  # The response, or the lack of one, says why.
        return True

    def stop(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)


def error_from(error: Any) -> ExprserError:
    """The error that a worker has described."""
    try:
        span = error["span"] and list(error["span"].values())
        fields = (error[name] for name in ("type", "code", "message", "hint"))
        return messages.error_from([*fields, span])
    except (ValueError, LookupError, TypeError, AttributeError):
        return not_a_worker("its error has another form")


def not_a_worker(reason: str) -> ExprserError:
    return ExprserError(
        "not-a-worker",
        f"the answer is not an exprser worker's: {reason}",
        "check the address, and any proxy in between",
    )
