"""The index over an agent's caps, against the contract's sentences taken one cap at a time."""

import random

from tests.support.events import at
from tygel.autonomy.caps import Caps
from tygel.autonomy.decisions import Revoked
from tygel.autonomy.scope import configuration_of, covers, overlap, versions_of
from tygel.autonomy.trigger import Trigger
from tygel.events.types import UNREPORTED

VALUES = {"environment": ["production", "staging"], "model_version": "ab", "prompt_version": "abcd", "tenant": "ab"}


def applies(scope, earlier, promoted, query):
    if overlap(scope, query) or earlier is None:
        return overlap(scope, query)
    reach = {key: value for key, value in scope.items() if key not in versions_of(scope)}
    is_rollback = any(overlap(configuration, {**query, **reach}) for configuration in earlier)
    return overlap(reach, query) and not is_rollback and not any(covers(p, {**UNREPORTED, **query}) for p in promoted)


def test_the_index_finds_exactly_the_caps_that_apply():
    chance = random.Random(0)

    def some_scope():
        return {
            "agent": "hr",
            **{key: chance.choice(values) for key, values in VALUES.items() if chance.random() < 0.7},
        }

    for _ in range(60):
        caps, seen, standing = Caps(), [], {}
        for id in "abcdefgh":
            scope, spared = some_scope(), [configuration_of(some_scope())] if chance.random() < 0.8 else None
            trigger = Trigger.model_construct(id=id, time=at(0), scope=scope)
            caps, seen = caps.with_cap(Revoked.model_construct(trigger=trigger, spared=spared)), seen + (spared or [])
            standing[id] = scope, spared and seen, []
            if chance.random() < 0.3 and versions_of(promotion := some_scope()):
                caps = caps.freeing(promotion)
                for cap in (cap for cap in standing.values() if applies(*cap, promotion)):
                    cap[2].append(promotion)
            if chance.random() < 0.2:
                caps = caps.without(trigger)
                del standing[id]
            for query in (some_scope() for _ in range(10)):
                expected = [id for id, cap in standing.items() if applies(*cap, query)]
                assert [cap.trigger.id for cap in caps.on(query)] == expected
