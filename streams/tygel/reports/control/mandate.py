"""A run's effective mandate: its terms, their intersection, and which term denied what."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from tygel.events.fields import Risk
from tygel.judge.control.facts import RISKS
from tygel.judge.control.wording import ANOTHER_TENANT, UNNAMED, denials
from tygel.reports.control.family import Family
from tygel.store.database import Row

LISTS = ("tools", "tenants", "zones")
ANY = "*"


class Limits(BaseModel):
    """In a list, `*` is anything. Null is no limit."""

    tools: list[str]
    tenants: list[str]
    zones: list[str]
    max_risk: Risk | None
    budget_usd: float | None
    expires_at: datetime


class Term(Limits):
    term: str
    run_id: str
    time: datetime
    principal: str | None
    withholds: dict[str, list[str]] = Field(description="What the run's other terms list, and this one takes away.")


class Denial(BaseModel):
    """An action, or the run's own mandate, that went beyond one term."""

    time: datetime
    what: str
    term: str
    limits: list[str] = Field(description="Of tool, tenant, zone, risk, time and budget.")
    stopped: bool


class Mandate(BaseModel):
    source: Literal["own", "inherited", "not_measured"]
    terms: list[Term]
    effective: Limits | None
    delegation: list[str] = Field(description="The runs that led to this one, from the first to itself.")
    denials: list[Denial]


def mandate_of(family: Family, run_id: str, agent: str) -> Mandate:
    """As the checks do, this holds a run with no terms of its own to its nearest ancestor's."""
    own, ancestors = family.of(run_id, agent), family.ancestors(run_id)
    candidates = ([e for e in events if e["type"] == "mandate"] for events in (own, *map(family.of, ancestors)))
    terms = next(filter(None, candidates), [])
    return Mandate(
        source="not_measured" if not terms else "own" if terms[0]["run_id"] == run_id else "inherited",
        terms=[_term(term, terms) for term in terms],
        effective=_intersection(terms) if terms else None,
        delegation=[*reversed(ancestors), run_id],
        denials=list(_denials(own)),
    )


def _term(term: Row, terms: Sequence[Row]) -> Term:
    withheld = {key: [name for name in _listed(terms, key) if not _allows(term, key, name)] for key in LISTS}
    return Term(
        **vars(_intersection([term])),
        term=term["term"] or UNNAMED,
        run_id=term["run_id"],
        time=term["time"],
        principal=term["principal"] or None,
        withholds={key: names for key, names in withheld.items() if names},
    )


def _intersection(terms: Sequence[Row]) -> Limits:
    def shared(key: str) -> list[str]:
        if all(ANY in term[key] for term in terms):
            return [ANY]
        names = [name for name in _listed(terms, key) if all(_allows(term, key, name) for term in terms)]
        # Two hidden names need not be the same one.
        return names if len(terms) == 1 else [name for name in names if name != ANOTHER_TENANT]

    return Limits(
        tools=shared("tools"),
        tenants=shared("tenants"),
        zones=shared("zones"),
        max_risk=min((term["max_risk"] for term in terms if term["max_risk"]), key=RISKS.index, default=None),
        budget_usd=min((term["budget_usd"] for term in terms if term["budget_usd"] is not None), default=None),
        expires_at=min(term["expires_at"] for term in terms),
    )


def _listed(terms: Sequence[Row], key: str) -> list[str]:
    return sorted({name for term in terms for name in term[key]} - {ANY})


def _allows(term: Row, key: str, name: str) -> bool:
    return name in term[key] or ANY in term[key]


def _denials(events: Sequence[Row]) -> Iterator[Denial]:
    for event in events:
        if verdict := event["verdict"]:
            for term, limits in denials(verdict["beyond"]).items():
                what = event["tool"] or "its own mandate"
                yield Denial(time=event["time"], what=what, limits=limits, term=term, stopped=not verdict["ran"])
