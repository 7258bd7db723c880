"""The grants in force: the policy's, and those that promotions have added."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from tygel.autonomy.decisions import Grant, PolicyLoaded, Promoted
from tygel.autonomy.levels import RUNG, Level
from tygel.autonomy.scope import FrozenScope, Scope, frozen, overlap
from tygel.events.types import UNREPORTED

# Where a canary stands once it has stopped, and for the tenants that it leaves out.
BELOW_CANARY: Level = "approval_every_action"


class Table:
    """Grants by the keys that they state, so a look-up costs the same however many there are."""

    def __init__(self, grants: Iterable[Grant] = ()) -> None:
        self.grants = list(grants)
        self._by_keys: defaultdict[tuple[str, ...], dict[tuple[str | None, ...], Grant]] = defaultdict(dict)
        for grant in sorted(self.grants, key=lambda grant: -RUNG[grant.level]):
            keys = tuple(sorted(grant.scope))
            self._by_keys[keys][tuple(map(grant.scope.get, keys))] = grant

    def covering(self, subject: Scope) -> Iterator[Grant]:
        for keys, grants in self._by_keys.items():
            if grant := grants.get(tuple(map(subject.get, keys))):
                yield grant


@dataclass(frozen=True)
class Grants:
    """Never changed in place. Each mapping is by agent, with None for the scopes that name no agent."""

    default_level: Level = "offline"
    written: dict[str | None, list[Grant]] = field(default_factory=dict)
    promotions: dict[str | None, dict[FrozenScope, Promoted]] = field(default_factory=dict)
    _tables: dict[str | None, Table] = field(default_factory=dict, compare=False)

    def near(self, agent: str | None) -> list[Grant]:
        return [grant for table in self._tables_near(agent) for grant in table.grants]

    def best(self, query: Scope) -> Grant | None:
        """The most specific grant, and the lower of two as specific. A key left out stands for "not reported"."""
        subject = {**UNREPORTED, **query}
        earned = (grant for table in self._tables_near(query.get("agent")) for grant in table.covering(subject))
        return min(earned, key=lambda grant: (-len(grant.scope), RUNG[grant.level]), default=None)

    def level(self, query: Scope) -> Level:
        grant = self.best(query)
        return grant.level if grant else self.default_level

    def promotion(self, scope: Scope) -> Promoted | None:
        return self.promotions.get(scope.get("agent"), {}).get(frozen(scope))

    def with_policy(self, policy: PolicyLoaded) -> "Grants":
        """The later word counts: a promotion ends when a policy lowers its scope below it, raises it as far, or gives
        that very scope a level. A running canary keeps its limits unless the policy lowers it or names it higher.
        """
        written: dict[str | None, list[Grant]] = {}
        for grant in policy.grants:
            written.setdefault(grant.scope.get("agent"), []).append(grant)
        old = Grants(self.default_level, self.written)._indexed(self.written)
        new = Grants(policy.default_level, written)._indexed(written)

        def stays(promotion: Promoted) -> bool:
            before, after = RUNG[old.level(promotion.scope)], RUNG[new.level(promotion.scope)]
            rung, is_canary = RUNG[promotion.level], bool(promotion.canary) and promotion.level == "capped_canary"
            if new._written_for(promotion.scope) - old._written_for(promotion.scope):
                return is_canary and after == rung
            return before == after or before < after < rung or (rung <= after and (is_canary or after < before))

        kept = {
            agent: {scope: promotion for scope, promotion in promotions.items() if stays(promotion)}
            for agent, promotions in self.promotions.items()
        }
        return replace(new, promotions=kept)._indexed(kept)

    def with_promotion(self, promotion: Promoted) -> "Grants":
        agent = promotion.scope.get("agent")
        of_agent = {**self.promotions.get(agent, {}), frozen(promotion.scope): promotion}
        return replace(self, promotions={**self.promotions, agent: of_agent})._indexed([agent])

    def _written_for(self, scope: Scope) -> set[Level]:
        return {grant.level for grant in self.written.get(scope.get("agent"), ()) if grant.scope == scope}

    def _indexed(self, agents: Iterable[str | None]) -> "Grants":
        return replace(self, _tables={**self._tables, **{agent: Table(self._of(agent)) for agent in agents}})

    def _of(self, agent: str | None) -> Iterator[Grant]:
        """A promotion takes the place of the policy's grant for the very same scope."""
        promotions = self.promotions.get(agent, {})
        written = [grant for grant in self.written.get(agent, ()) if frozen(grant.scope) not in promotions]
        yield from written
        narrow = [grant for grant in (*written, *self.written.get(None, ())) if _narrowing(grant.scope)]
        for promotion in promotions.values():
            for given in _given_by(promotion):
                if given.scope is promotion.scope or frozen(given.scope) not in promotions:
                    yield given
                    yield from (kept for kept in _kept_lower(given, narrow) if frozen(kept.scope) not in promotions)

    def _tables_near(self, agent: str | None) -> list[Table]:
        return [self._tables[key] for key in {agent, None} if key in self._tables]


def _given_by(promotion: Promoted) -> list[Grant]:
    scope, tenants = promotion.scope, promotion.canary and promotion.canary.tenants
    if not tenants or "tenant" in scope:
        return [Grant.model_construct(scope=scope, level=promotion.level)]
    admitted = [Grant(scope={**scope, "tenant": tenant}, level=promotion.level) for tenant in tenants]
    return [Grant.model_construct(scope=scope, level=BELOW_CANARY), *admitted]


def _kept_lower(given: Grant, narrow: list[Grant]) -> Iterator[Grant]:
    """Naming many versions makes a promotion specific. It must not thereby lift a tenant or tool that it leaves out."""
    for grant in narrow:
        unnamed = _narrowing(grant.scope) - given.scope.keys()
        if unnamed and RUNG[grant.level] < RUNG[given.level] and overlap(grant.scope, given.scope):
            yield Grant(scope={**grant.scope, **given.scope}, level=grant.level)


def _narrowing(scope: Scope) -> set[str]:
    return scope.keys() & {"tenant", "tool"}
