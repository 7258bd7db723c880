"""Posts to a receiver over HTTP."""

import logging
from typing import Any

import httpx

from tygel.deliver.outbox import NotDelivered

TIMEOUT_SECONDS = 10

# httpx logs each request's address, and a receiver's address can hold a secret.
logging.getLogger("httpx").setLevel(logging.WARNING)


class Endpoint:
    def __init__(self, url: str) -> None:
        self._url = url
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS)

    def post(self, **request: Any) -> None:
        """Blocks until a 2xx answer, or raises `NotDelivered` with a cause that does not hold the address."""
        try:
            # Streamed so that the answer's body, which may be endless, is never read.
            with self._client.stream("POST", self._url, **request) as answer:
                if not answer.is_success:
                    wait = answer.headers.get("retry-after", "")
                    raise NotDelivered(f"it answered {answer.status_code}", float(wait) if wait.isdecimal() else 0)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise NotDelivered(type(error).__name__) from None

    def close(self) -> None:
        self._client.close()
