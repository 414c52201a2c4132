"""HTTP to the sidecar, across its restarts.

`http.client` uses no proxy and follows no redirect, so the token goes nowhere else.
"""

import json
import os
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from .errors import MAYBE_SENT, NOT_SIGNED, SignerRequestError, bad_request, from_response, note
from .workspace import Access, checked_token, loopback_address

RESTART_ENV_VAR = "PURSER_RESTART_SECONDS"
RESTART_SECONDS = 60
RECHECK_SECONDS = 0.2
ATTEMPTS = 3


class Transport:
    """Repeats a request that got no answer, so every request must be safe to repeat."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self._origins: set[str] = set()

    def call(self, path: str, payload: object = None, *, timeout: int) -> dict[str, Any]:
        """A route that takes the token: a POST of `payload`, or a GET if there is none."""
        body = None if payload is None else json.dumps(payload).encode()
        answer = self._request(path, body, timeout, with_token=True)
        try:
            return dict(json.loads(answer))
        except (ValueError, TypeError):
            raise _unavailable("the wallet's answer is not a JSON object", sent=True) from None

    def relay(self, path: str, body: bytes, *, timeout: int) -> bytes:
        """A read of the chain, which takes no token."""
        return self._request(path, body, timeout, with_token=False)

    def path_of(self, url: str) -> str | None:
        """The path of `url`, if the sidecar is or was at its origin."""
        for origin in (self.access.current()[0], *self._origins):
            if origin and url.startswith(f"{origin}/"):
                return url.removeprefix(origin)
        return None

    def _request(self, path: str, body: bytes | None, timeout: int, *, with_token: bool) -> bytes:
        unanswered = 0
        while True:
            try:
                connection, token = self._connect(timeout)
                with closing(connection):
                    headers = {} if body is None else {"Content-Type": "application/json"}
                    if with_token:
                        headers["Authorization"] = f"Bearer {checked_token(token)}"
                    connection.request("GET" if body is None else "POST", path, body, headers)
                    response = connection.getresponse()
                    answer = response.read()
                if response.status == 200:
                    return answer
                # A 401 is final, unless a restart changed the token just after it was read.
                if response.status != 401 or self.access.current()[1] == token:
                    raise from_response(response.status, answer)
            except (OSError, HTTPException) as error:
                unanswered += 1
                if unanswered == ATTEMPTS:
                    detail = f"the wallet did not answer in {ATTEMPTS} attempts: {error}"
                    raise _unavailable(detail, sent=True) from None
                time.sleep(RECHECK_SECONDS)
            except SignerRequestError as error:
                # Only the wallet's own verdict on the request speaks for the earlier attempts.
                if unanswered and error.status != 400:
                    error.outcome = MAYBE_SENT
                raise

    def _connect(self, timeout: int) -> tuple[HTTPConnection, str]:
        """A connection and the token that goes with it, once the sidecar is up."""
        patience = _restart_seconds()
        deadline = time.monotonic() + patience
        announced = False
        while True:
            url, token = self.access.current()
            if url:
                connection = HTTPConnection(*loopback_address(url), timeout=timeout)
                try:
                    connection.connect()
                except OSError:
                    connection.close()
                else:
                    self._origins.add(url)
                    return connection, token
            if time.monotonic() >= deadline:
                raise _unavailable("the wallet is not running: ask the operator to start it")
            if not announced:
                note(f"the wallet is not running; waiting up to {patience} seconds for it")
                announced = True
            time.sleep(RECHECK_SECONDS)


def _restart_seconds() -> int:
    try:
        return int(os.environ.get(RESTART_ENV_VAR) or RESTART_SECONDS)
    except ValueError:
        raise bad_request(f"{RESTART_ENV_VAR} must be a whole number") from None


def _unavailable(detail: str, *, sent: bool = False) -> SignerRequestError:
    outcome = MAYBE_SENT if sent else NOT_SIGNED
    return SignerRequestError(detail, rule="wallet_unavailable", outcome=outcome, retryable=True)
