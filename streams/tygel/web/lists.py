"""The lists of configurations, triggers, owed reviews and ledger entries."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from tygel.autonomy.book import Book
from tygel.autonomy.gate import verdict
from tygel.autonomy.levels import Level, lowest
from tygel.autonomy.scope import Scope, configuration_of, covers
from tygel.autonomy.trigger import Trigger
from tygel.events.types import CONFIGURATION_KEYS
from tygel.ledger.ledger import entry_of
from tygel.ledger.requests import NotFound
from tygel.policy.values import Name, ScopeFields
from tygel.reports.agents import of_configurations
from tygel.reports.configurations import Configuration, agents_from, configurations
from tygel.reports.overview import Overview, overview_of
from tygel.reports.reviews import Review, reviews_owed
from tygel.store.sql import all_of, one_of, within
from tygel.web.access import Caller, needs
from tygel.web.paging import PAGE, Page, Paged, place
from tygel.web.problems import problems
from tygel.web.services import Monitor, Services

router = APIRouter(prefix="/v1", tags=["lists"])
Reader = Annotated[Caller, needs("read")]


class ConfigurationFilter(Paged, frozen=True):
    level: Level | None = None


class TriggerFilter(Paged, frozen=True):
    tool: Name | None = None
    status: Literal["firing", "resolved", "restored"] | None = None
    response: Literal["alert", "revoke"] | None = None
    rule: Name | None = None
    kind: Name | None = None
    since: AwareDatetime | None = None


class LedgerFilter(Paged, frozen=True):
    after_sequence: Annotated[int, Field(ge=0, le=10**18)] = 0
    type: Name | None = None
    actor: Name | None = None


class LedgerEntry(BaseModel):
    sequence: int
    time: datetime
    type: str
    actor: str
    # Null if what is stored is not a decision, which only tampering can bring about.
    data: dict[str, Any] | None
    previous: str
    hash: str


class Configurations(Page):
    configurations: list[Configuration]


class Triggers(Page):
    triggers: list[Trigger]


class Reviews(Page):
    reviews: list[Review]


class LedgerEntries(Page):
    ledger: list[LedgerEntry]


@router.get("/configurations")
def list_configurations(
    services: Monitor, caller: Reader, asked: Annotated[ConfigurationFilter, Query()]
) -> Configurations:
    """With `tenant`, or for a tenant's token, the counts and the level are that tenant's."""
    found, cursor = asked.page(_placed_configurations(services, caller, asked))
    return Configurations(configurations=found, next_cursor=cursor)


def _placed_configurations(
    services: Services, caller: Caller, asked: ConfigurationFilter
) -> Iterator[tuple[str, Configuration]]:
    """Some agents at a time, so that a page does not cost the whole fleet."""
    first = asked.after.partition("\0")[0]
    for agents in [{asked.agent}] if asked.agent else agents_from(services.database, first, PAGE):
        rows = configurations_for(services, caller, asked.scope, of_configurations(one_of("agent", agents)))
        wanted = (row for row in rows if row.agent in agents and asked.level in (None, row.level))
        yield from sorted({"\0".join(getattr(row, key) for key in CONFIGURATION_KEYS): row for row in wanted}.items())


@router.get("/overview")
def show_overview(services: Monitor, caller: Reader, asked: Annotated[ScopeFields, Query()]) -> Overview:
    """How many configurations are in each state, and the worst of them. It reads the counts once, however many."""
    return overview_of(configurations_for(services, caller, asked.scope))


def configurations_for(services: Services, caller: Caller, scope: Scope, where: str = "true") -> list[Configuration]:
    """The configurations in the scope, as far as the caller may see them. `where` is on `counts`."""
    keys = {key: value for key, value in scope.items() if key in CONFIGURATION_KEYS}
    tenants = {scope["tenant"]} if "tenant" in scope else caller.tenants
    conditions = [where, caller.sql_on_counts(), "true" if tenants is None else one_of("tenant", tenants)]
    if keys:
        conditions.append(of_configurations(within(keys)))
    book, now = services.ledger.book, services.ledger.clock()
    if tenants is not None:
        book = book.without(
            trigger
            for trigger in list(book.standing.values())
            if trigger.scope.get("tenant") not in (None, *tenants) or not (trigger.caps or caller.sees(trigger))
        )
    rows = configurations(services.database, book, all_of(conditions), policy=services.policy, now=now)
    rows = [row for row in rows if caller.covers_agent(row.agent) and covers(keys, vars(row))]
    return rows if tenants is None else [_for_tenants(row, book, tenants) for row in rows if row.runs]


def _for_tenants(row: Configuration, book: Book, tenants: Iterable[str]) -> Configuration:
    """With their own grants, and without the heartbeats, which belong to the whole agent."""
    level = lowest(verdict(book, {**configuration_of(vars(row)), "tenant": name}).level for name in tenants)
    return row.model_copy(update={"level": level, "coverage": None, "last_heard": None})


@router.get("/triggers")
def list_triggers(services: Monitor, caller: Reader, asked: Annotated[TriggerFilter, Query()]) -> Triggers:
    """Oldest first. A scope's key keeps the triggers whose scope states that value."""
    wanted = asked.model_dump(include={"status", "response", "rule", "kind"}, exclude_none=True)
    scope = asked.scope
    found, cursor = asked.page(
        (place(number), trigger)
        for number, trigger in enumerate(list(services.ledger.book.triggers.values()))
        if covers(wanted, vars(trigger))
        and covers(scope, trigger.scope)
        and trigger.time >= (asked.since or trigger.time)
        and caller.sees(trigger)
    )
    return Triggers(triggers=found, next_cursor=cursor)


@router.get("/triggers/{id}", responses=problems(404))
def show_trigger(id: str, services: Monitor, caller: Reader) -> Trigger:
    return trigger_for(services, caller, id)


def trigger_for(services: Services, caller: Caller, id: str) -> Trigger:
    """An id follows from its rule and scope, so a 403 would tell a guesser what another tenant has been revoked for."""
    trigger = services.ledger.book.triggers.get(id)
    if not (trigger and caller.sees(trigger)):
        raise NotFound(f"no trigger has the id {id[:64]}")
    return trigger


@router.get("/reviews")
def list_reviews(services: Monitor, caller: Reader, asked: Annotated[Paged, Query()]) -> Reviews:
    """The reviews that are owed, oldest first."""
    found, cursor = asked.page(
        (place(review.sequence), review)
        for review in reviews_owed(services.ledger.book)
        if covers(asked.scope, review.scope) and caller.covers(review.scope)
    )
    return Reviews(reviews=found, next_cursor=cursor)


@router.get("/ledger")
def list_ledger(services: Monitor, caller: Reader, asked: Annotated[LedgerFilter, Query()]) -> LedgerEntries:
    """Oldest first. A narrowed token sees only the entries about its own agents and tenants."""
    found, cursor = asked.page((place(entry.sequence), entry) for entry in _entries(services, caller, asked))
    return LedgerEntries(ledger=found, next_cursor=cursor)


def _entries(services: Services, caller: Caller, asked: LedgerFilter) -> Iterator[LedgerEntry]:
    after = max(asked.after_sequence, int(asked.after[-19:]) if asked.after.isdecimal() else 0)
    where, wanted = within(asked.model_dump(include={"type", "actor"}, exclude_none=True)), asked.scope
    for row in services.ledger.rows(after, where):
        data, scope = None, None
        with suppress(ValidationError):
            entry = entry_of(row)
            data, scope = entry.decision.model_dump(mode="json", exclude={"type", "spared"}), entry.scope
        if covers(wanted, scope or {}) and caller.covers(scope or {}):
            # What a decision rested on may span other tenants.
            if data and caller.tenants is not None:
                data.pop("evidence", None)
            yield LedgerEntry(**{**row, "data": data})
