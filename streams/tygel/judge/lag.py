"""Says once that Tygel's own intake is behind. No agent is blind meanwhile, so nothing else would tell."""

from datetime import datetime, timedelta

from tygel.judge.health import HEALTH
from tygel.judge.watch import Breach, Finding, Look, Passed, Watch
from tygel.policy.rule import Rule

INTAKE_BEHIND = Rule(name="intake-behind", kind=HEALTH, severity="critical")
SCOPE = {"part": "intake"}
# Far apart, so that a consumer that is slowly catching up raises one alert and not many.
RAISED_AT, CAUGHT_UP = timedelta(seconds=60), timedelta(seconds=10)


class LagWatch(Watch):
    name = "lag"
    # A judge that has just started has heard nothing yet.
    _first_look: datetime | None = None

    @property
    def rules(self) -> list[Rule]:
        return [INTAKE_BEHIND]

    def look(self, look: Look) -> list[Finding]:
        now, heard_through = look.moment.now, look.moment.heard_through
        self._first_look = self._first_look or now
        if now - heard_through <= CAUGHT_UP:
            return [Passed(INTAKE_BEHIND, SCOPE, now)]
        since = max(heard_through, self._first_look)
        if now - since <= RAISED_AT:
            return []
        summary = f"events sent since {since:%H:%M:%S} UTC may not be stored yet, so revocations are late"
        return [Breach(INTAKE_BEHIND, SCOPE, now, summary, {"since": since})]
