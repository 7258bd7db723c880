"""Installs the bundled dashboards in a Grafana, through its HTTP API."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
from grafana_api.grafana_api import GrafanaException
from grafana_api.grafana_face import GrafanaFace
from pydantic import BaseModel, TypeAdapter, ValidationError

from tygel.bundled import bundled
from tygel.errors import TygelError
from tygel.policy.values import Url

TIMEOUT_SECONDS = 30


class NotPushed(TygelError):
    """Grafana could not be reached, or refused."""


class _Folder(BaseModel):
    uid: str
    title: str


class _Source(BaseModel):
    uid: str
    name: str
    type: str


def dashboards() -> list[dict[str, Any]]:
    return [json.loads(file.read_bytes()) for file in sorted(bundled("dashboards/json").glob("*.json"))]


class Grafana:
    def __init__(self, url: str, token: str) -> None:
        """Without a token, a user and password in the address are used. Neither is ever shown."""
        try:
            parts = urlsplit(TypeAdapter(Url).validate_python(url))
        except ValidationError:
            raise NotPushed("Grafana's address should start with http:// or https:// and name a host") from None
        host, prefix = parts.netloc.rpartition("@")[2], parts.path.rstrip("/")
        login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        if not (token or login):
            raise NotPushed("set GRAFANA_TOKEN to the token of a service account with the role Editor")
        if not (token.isascii() and token.isprintable()):
            raise NotPushed("GRAFANA_TOKEN holds characters that no token has")
        self._address = f"{parts.scheme}://{host}{prefix}"
        self._api = GrafanaFace(token or login, host=host + prefix, protocol=parts.scheme, timeout=TIMEOUT_SECONDS)
        # The types of data source that a pushed dashboard needs and this Grafana does not have.
        self.lacking: set[str] = set()

    def push(self, folder: str, wanted: Mapping[str, str | None]) -> Iterator[tuple[str, str]]:
        """Yields each dashboard's title and address once it is saved. `wanted` names data sources by variable."""
        boards, sources = dashboards(), self._sources()
        for variable in (v for board in boards for v in board["templating"]["list"] if v["type"] == "datasource"):
            self._preselect(variable, sources, wanted[variable["name"]])
        folder_uid = self._folder(folder)
        for board in boards:
            with self._trying(f"save {board['title']}"):
                self._api.dashboard.update_dashboard(
                    {"dashboard": board, "folderUid": folder_uid, "overwrite": True, "message": "tygel grafana push"}
                )
            yield board["title"], f"{self._address}/d/{board['uid']}"

    def _sources(self) -> list[_Source] | None:
        """None where the token may not list them."""
        with self._trying("list data sources"):
            try:
                return TypeAdapter(list[_Source]).validate_python(self._api.datasource.list_datasources())
            except GrafanaException as error:
                if error.status_code not in (403, 404):
                    raise
        return None

    def _preselect(self, variable: dict[str, Any], sources: list[_Source] | None, wanted: str | None) -> None:
        fitting = [source for source in sources or () if source.type == variable["query"]]
        if wanted:
            uid = wanted if sources is None else next((s.uid for s in fitting if wanted in (s.uid, s.name)), None)
            if not uid:
                known = ", ".join(source.name for source in fitting) or "none"
                raise NotPushed(f"Grafana has no {variable['label']} data source `{wanted}`; it has {known}")
            variable["current"] = {"text": wanted, "value": uid}
        elif sources is not None and not fitting:
            self.lacking.add(variable["query"])

    def _folder(self, title: str) -> str:
        with self._trying(f"find or make the folder {title}"):
            folders = TypeAdapter(list[_Folder]).validate_python(self._api.folder.get_all_folders())
            found = next((folder for folder in folders if folder.title == title), None)
            return (found or _Folder.model_validate(self._api.folder.create_folder(title))).uid

    @contextmanager
    def _trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except GrafanaException as error:
            said = error.response.get("message", "") if isinstance(error.response, dict) else ""
            raise NotPushed(f"could not {what}: Grafana answered {error.status_code} {said!s:.200}") from None
        # grafana-api raises TypeError on an error page that is not JSON and has the word "message" in it.
        except (requests.JSONDecodeError, ValidationError, TypeError):
            raise NotPushed(f"could not {what}: what answers at {self._address} is not Grafana's API") from None
        except requests.RequestException as error:
            raise NotPushed(f"could not reach {self._address}: {type(error).__name__}") from None
