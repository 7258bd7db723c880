"""Pages when the ledger has been changed, since a revocation may be among what was lost."""

from tygel.autonomy.decisions import LEDGER_DAMAGED
from tygel.judge.health import HEALTH
from tygel.judge.watch import Breach, Finding, Look, Watch
from tygel.policy.rule import Rule

DAMAGED = Rule(name=LEDGER_DAMAGED, kind=HEALTH, severity="critical")


class DamageWatch(Watch):
    name = LEDGER_DAMAGED

    @property
    def rules(self) -> list[Rule]:
        return [DAMAGED]

    def look(self, look: Look) -> list[Finding]:
        """The alert stands until a person restores it. Only further damage raises another."""
        damaged, latest = list(look.book.damaged), look.book.latest(DAMAGED.name, {})
        evidence = {"entries": len(damaged), "first_entry": min(damaged, default=0)}
        if not damaged or (latest and latest.evidence == evidence):
            return []
        summary = f"the ledger was changed at entry {damaged[0]}, so caps may have been lost; run `tygel audit verify`"
        return [Breach(DAMAGED, {}, look.moment.now, summary, evidence)]
