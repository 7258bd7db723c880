"""The lists of configurations and triggers."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel

from tygel.autonomy.trigger import Trigger
from tygel.reports.configurations import Configuration, configurations
from tygel.web.access import Caller, needs
from tygel.web.services import Monitor

router = APIRouter(tags=["lists"])


class Configurations(BaseModel):
    configurations: list[Configuration]


class Triggers(BaseModel):
    triggers: list[Trigger]


@router.get("/v1/configurations")
def list_configurations(services: Monitor, caller: Annotated[Caller, needs("read")]) -> Configurations:
    return Configurations(configurations=configurations(services.database, services.ledger.book))


@router.get("/v1/triggers")
def list_triggers(services: Monitor, caller: Annotated[Caller, needs("read")]) -> Triggers:
    return Triggers(triggers=list(services.ledger.book.triggers.values()))
