"""Calls a running Tygel."""

import os
from pathlib import Path
from typing import Any

import httpx

from tygel.errors import TygelError


class CallFailed(TygelError):
    """Tygel could not be reached, or refused."""


class Client:
    def __init__(self, url: str, data: Path) -> None:
        token = os.environ.get("TYGEL_TOKEN")
        self._url = url
        self._http = httpx.Client(
            base_url=url, timeout=60, headers={"authorization": f"Bearer {token}"} if token else {}
        )

    def call(self, method: str, path: str, **request: Any) -> Any:
        try:
            answer = self._http.request(method, path, **request)
        except httpx.HTTPError as error:
            raise CallFailed(f"no answer from {self._url} ({error}); is `tygel serve` running there?") from None
        if not answer.is_success:
            raise CallFailed(f"{self._url} answered {answer.status_code}: {answer.text[:500]}")
        return answer.json()

    def everything(self, name: str, **query: str) -> list[dict[str, Any]]:
        """All of the list at `/v1/<name>`."""
        items: list[dict[str, Any]] = self.call("GET", f"/v1/{name}", params=query)[name]
        return items
