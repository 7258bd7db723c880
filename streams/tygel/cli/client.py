"""Calls a running Tygel."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from tygel.errors import TygelError
from tygel.loopback import is_loopback


class CallFailed(TygelError):
    """Tygel could not be reached, or refused. `status` is None when there was no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """Sends `TYGEL_TOKEN`. Without that, the owner's token from the data folder, but only ever to this machine."""

    def __init__(self, url: str, data: Path) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            raise CallFailed("the address should be like http://127.0.0.1:8750") from None
        self._name = f"{address.scheme}://{address.netloc.decode()}"

        local = is_loopback(address.host)
        token = os.environ.get("TYGEL_TOKEN", "").strip()
        self._as_owner = local and not token
        if self._as_owner:
            with suppress(OSError):
                token = (data / "owner.token").read_text().strip()
        if not (token.isascii() and token.isprintable()):
            raise CallFailed("the token has characters that a header cannot hold")
        headers = {"authorization": f"Bearer {token}"} if token else {}
        # A proxy from the environment would carry a loopback request, and its token, off this machine.
        self._http = httpx.Client(base_url=address, timeout=120, headers=headers, trust_env=not local)

    def call(self, method: str, path: str, **request: Any) -> Any:
        try:
            answer = self._http.request(method, path, **request)
        except httpx.HTTPError as error:
            raise CallFailed(f"no answer from {self._name} ({error}); is `tygel serve` running there?") from None
        if answer.status_code == 401 and self._as_owner and "authorization" in self._http.headers:
            # The data folder is another install's. This one may be open.
            del self._http.headers["authorization"]
            return self.call(method, path, **request)
        try:
            body = answer.json()
        except ValueError:
            raise CallFailed(
                f"{self._name} answered {answer.status_code}, and not as Tygel does", answer.status_code
            ) from None
        if not answer.is_success:
            raise CallFailed(self._refusal(answer.status_code, body), answer.status_code)
        return body

    def everything(self, name: str, **query: str) -> list[dict[str, Any]]:
        """All of the list at `/v1/<name>`, page by page."""
        items: list[dict[str, Any]] = []
        while True:
            page = self.call("GET", f"/v1/{name}", params=query)
            items += page[name]
            if not page.get("next_cursor"):
                return items
            query["cursor"] = page["next_cursor"]

    def _refusal(self, status: int, body: Any) -> str:
        problem = body if isinstance(body, dict) else {}
        if problem.get("missing"):
            return "\n".join(["refused:", *(f"- {lack}" for lack in problem["missing"])])
        message = f"{self._name} answered {status}: {str(problem.get('detail', body))[:1000]}"
        if status == 401 and self._as_owner:
            return f"{message}\nset TYGEL_TOKEN, or give --data the server's folder"
        return f"{message}\nset TYGEL_TOKEN to a token that it knows" if status == 401 else message
