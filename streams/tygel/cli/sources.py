"""Where `tygel explain` gets its answers: a running server, or a replay of files. Both give the API's JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

from tygel.cli.client import CallFailed, Client
from tygel.clock import rfc3339, wall_clock

Json = dict[str, Any]


class Source(Protocol):
    def triggers(self) -> list[Json]: ...

    def story(self, trigger_id: str) -> Json: ...

    def obedience(self, trigger_id: str) -> Json | None:
        """None for a trigger that capped nothing."""

    def run(self, id: str) -> Json | None: ...

    def controls(self, agent: str | None) -> Json: ...

    def revocations(self, agent: str | None) -> Json: ...

    def oversight(self, agent: str | None) -> Json: ...


@contextmanager
def source_of(
    files: list[Path] | None, policy: Path | None, url: str, data: Path, period: timedelta
) -> Iterator[Source]:
    if not files:
        yield _Server(Client(url, data), period)
        return
    # These load the engine, which asking a server does not need.
    from tygel.cli.backtest import backtest
    from tygel.cli.replayed import Replayed

    with backtest(files, policy) as done:
        yield Replayed(done)


class _Server:
    def __init__(self, client: Client, period: timedelta) -> None:
        self._client = client
        self._since = rfc3339(wall_clock() - period)

    def triggers(self) -> list[Json]:
        return self._client.everything("triggers")

    def story(self, trigger_id: str) -> Json:
        return self._get(f"triggers/{trigger_id}/story")

    def obedience(self, trigger_id: str) -> Json | None:
        return next(iter(self._get("revocations", trigger_id=trigger_id)["revocations"]), None)

    def run(self, id: str) -> Json | None:
        try:
            # Left as they are, dots could be taken for steps of the path.
            return self._get(f"runs/{quote(id, safe='', errors='replace').replace('.', '%2E')}")
        except CallFailed as error:
            if error.status == 404:
                return None
            raise

    def controls(self, agent: str | None) -> Json:
        return self._get("controls", agent=agent, since=self._since)

    def revocations(self, agent: str | None) -> Json:
        return self._get("revocations", agent=agent, since=self._since)

    def oversight(self, agent: str | None) -> Json:
        return self._get("oversight", agent=agent, since=self._since)

    def _get(self, path: str, **query: str | None) -> Json:
        answer: Json = self._client.call("GET", f"/v1/{path}", params={k: v for k, v in query.items() if v})
        return answer
