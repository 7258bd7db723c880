import random

from tests.support.engine import only, replayed
from tests.support.events import run

RULES = only(
    "{name: pooled, kind: drift, metric: failure, by: [environment]}",
    "{name: own, kind: drift, metric: failure}",
)


def fleet(environment, rate_at, agents, runs, chance, every=12):
    return [
        run(
            f"{environment}-{agent}-{number}",
            every * number,
            "failure" if chance.random() < rate_at(number) else "success",
            f"{environment}-{agent}",
            environment=environment,
            task=f"task-{chance.randrange(3)}",
            tenant=f"tenant-{chance.randrange(3)}",
        )
        for agent in range(agents)
        for number in range(runs)
    ]


def test_a_steady_rate_is_quiet_however_high_and_a_rise_from_a_half_is_found(database):
    chance, events = random.Random(0), []
    for steady in (0.6, 0.7, 0.8, 0.9, 0.97):
        events += fleet(f"at-{steady}", lambda _, rate=steady: rate, 100, 250, chance)
    events += fleet("sparse", lambda _: 0.9, 200, 200, chance, every=50)
    events += fleet("rising", lambda number: 0.5 if number < 1000 else 0.95, 1, 1500, chance)
    assert {trigger.scope["environment"] for trigger in replayed(database, events, RULES).triggers} == {"rising"}
