"""Answers `tygel explain` from a replay, as the API would. The period is all of the files."""

from tygel.cli.backtest import Backtest
from tygel.cli.sources import Json
from tygel.clock import EPOCH
from tygel.replay import last_event_time
from tygel.reports.control.enforcement import Enforcement
from tygel.reports.control.obedience import obedience_to, revocations
from tygel.reports.control.oversight import oversight
from tygel.reports.control.run import run_story
from tygel.reports.story import story_of
from tygel.web.caller import Caller


class Replayed:
    def __init__(self, done: Backtest) -> None:
        self._database, self._book, self._policy = done.database, done.book, done.policy
        self._period = EPOCH, last_event_time(done.database)

    def triggers(self) -> list[Json]:
        return [trigger.model_dump(mode="json") for trigger in self._book.triggers.values()]

    def story(self, trigger_id: str) -> Json:
        trigger = self._book.triggers[trigger_id]
        return story_of(self._database, self._book, self._policy, trigger).model_dump(mode="json")

    def obedience(self, trigger_id: str) -> Json | None:
        found = obedience_to(self._database, _viewer(), [self._book.triggers[trigger_id]])
        return found[0].model_dump(mode="json") if found else None

    def run(self, id: str) -> Json | None:
        story = run_story(self._database, self._book, self._policy, _viewer(), id)
        return story.model_dump(mode="json") if story else None

    def controls(self, agent: str | None) -> Json:
        enforcement = Enforcement(self._database, self._policy, _viewer(agent), *self._period)
        return {"controls": [enforcement.of(*key).model_dump(mode="json") for key in enforcement.standings]}

    def revocations(self, agent: str | None) -> Json:
        found = revocations(self._database, self._book, _viewer(agent), *self._period)
        return {"revocations": [each.model_dump(mode="json") for each in found]}

    def oversight(self, agent: str | None) -> Json:
        report = oversight(self._database, self._book, self._policy, _viewer(agent), *self._period)
        return report.model_dump(mode="json")


def _viewer(agent: str | None = None) -> Caller:
    return Caller("replay", frozenset(), frozenset([agent]) if agent else None)
