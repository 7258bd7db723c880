"""What the routes need from the running monitor."""

from typing import Annotated, Protocol

from fastapi import Depends, Request

from tygel.ledger.ledger import Ledger
from tygel.policy.model import Policy
from tygel.store.aliases import ServedModels
from tygel.store.database import Database
from tygel.store.writer import SharedWriter


class Services(Protocol):
    database: Database
    ledger: Ledger
    writer: SharedWriter
    policy: Policy
    # Whether only this machine can connect.
    on_loopback: bool
    public_url: str
    # An embedded install's own token, from `owner.token` in its data folder. It has every role.
    owner_token: str | None
    served_models: ServedModels

    def stalled(self) -> bool:
        """Whether judging has stopped, or this worker cannot see its results. Never blocks."""

    def broken(self) -> list[str]:
        """What only a restart can mend. Never blocks."""

    def unready(self) -> list[str]:
        """Why this worker should get no traffic now. Never blocks."""

    def warnings(self) -> list[str]:
        """What is wrong, though this worker should still get traffic. Never blocks."""


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Monitor = Annotated[Services, Depends(_services)]
