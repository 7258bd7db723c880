"""One agent's simulated runs, about one every ten seconds, in each kind of untidy traffic.

Every kind is healthy: each task's and tenant's own failure rate stays put, or only wobbles or spikes briefly.
A regression multiplies all of them from its onset.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

HOUR = 3600
HISTORY = 12 * HOUR
PACE = 10
START = np.datetime64("2026-12-01T00:00:00", "ms")


@dataclass
class Traffic:
    """Times are in seconds, and each array has an entry for each run."""

    chance: np.random.Generator
    base: float
    # When the untidiness begins, and when the traffic ends.
    turn: float
    end: float
    start: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.start = np.sort(self.chance.uniform(0, self.end, int(self.end / PACE)))
        size = len(self.start)
        self.task, self.tenant, self.conversation = (np.zeros(size, dtype=int) for _ in range(3))
        self.rate, self.luck = np.full(size, self.base), self.chance.random(size)
        # How long a run takes if it fails, and if it does not.
        self.short, self.long = self.chance.lognormal(1, 0.5, size), self.chance.lognormal(2, 0.5, size)

    def add(self, start: np.ndarray, **columns: float | np.ndarray) -> None:
        usual = {"task": 0, "tenant": 0, "conversation": 0, "rate": self.base, "short": 3, "long": 8}
        for name, values in {**usual, "luck": self.chance.random(len(start)), "start": start, **columns}.items():
            setattr(self, name, np.append(getattr(self, name), np.broadcast_to(values, len(start))))

    def split(self, key: str, hard_share: np.ndarray, harder: float) -> None:
        hard = self.chance.random(len(self.start)) < hard_share
        setattr(self, key, hard.astype(int))
        self.rate = np.where(hard, harder, 0.7) * self.base

    def outcomes(self, onset: float = np.inf, multiple: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """Whether each run is bad, and when it ends."""
        bad = self.luck < self.rate * np.where(self.start >= onset, multiple, 1)
        return bad, self.start + np.where(bad, self.short, self.long)

    def lines(self, agent: str, onset: float = np.inf, multiple: float = 1, late_by: float = 0) -> list[bytes]:
        """Events in the order of time. With `late_by`, a bad run succeeds and is overridden that much later."""
        bad, end = self.outcomes(onset, multiple)
        owner = f'"agent":"{agent}","environment":"{agent}"'
        milliseconds = np.round(1000 * (end - self.start)).astype(int)
        columns = (_stamps(end), milliseconds, bad & (not late_by), self.task, self.tenant, self.conversation)
        lines = [
            f'{{"type":"agent_run","time":"{time}Z","run_id":"{agent}-{number}",{owner},"duration_ms":{took},'
            f'"outcome":"{"failure" if failed else "success"}","task":"task-{task}","tenant":"tenant-{tenant}"'
            + (f',"conversation_id":"c-{conversation}"}}' if conversation else "}")
            for number, (time, took, failed, task, tenant, conversation) in enumerate(
                zip(*(column.tolist() for column in columns), strict=True)
            )
        ]
        if late_by:
            labels = zip(np.flatnonzero(bad), _stamps(end[bad] + late_by), strict=True)
            lines += [f'{{"type":"override","time":"{time}Z","run_id":"{agent}-{number}"}}' for number, time in labels]
            end = np.append(end, end[bad] + late_by)
        return [lines[at].encode() for at in np.argsort(end, kind="stable")]


def _stamps(seconds: np.ndarray) -> np.ndarray:
    return np.datetime_as_string(START + np.round(1000 * seconds).astype("timedelta64[ms]"))


def steady(traffic: Traffic) -> None:
    pass


def task_mix_reverses(traffic: Traffic) -> None:
    traffic.split("task", np.where(traffic.start < traffic.turn, 0.15, 0.85), harder=4)


def day_and_night(traffic: Traffic) -> None:
    hour = 2 * np.pi * (traffic.start / (24 * HOUR) + traffic.chance.random())
    traffic.split("task", 0.45 + 0.4 * np.sin(hour), harder=3)


def conversations_fail_together(traffic: Traffic) -> None:
    """Five runs on average, and two in three of them share the fate of the first."""
    opens = traffic.chance.random(len(traffic.start)) < 0.2
    traffic.conversation = np.cumsum(opens) + 1
    shared = traffic.chance.random(traffic.conversation[-1] + 1)[traffic.conversation]
    traffic.luck = np.where(opens | (traffic.chance.random(len(opens)) < 2 / 3), shared, traffic.luck)


def brief_outage(traffic: Traffic) -> None:
    traffic.rate[(traffic.start >= traffic.turn) & (traffic.start < traffic.turn + 600)] = 0.7


def tenant_takes_over(traffic: Traffic) -> None:
    traffic.split("tenant", np.interp(traffic.start, [traffic.turn, traffic.turn + 2 * HOUR], [0.05, 0.7]), harder=4)


def batch_failures_first(traffic: Traffic) -> None:
    """Every four hours 400 jobs start within a minute. Those that succeed take about a quarter of an hour."""
    for start in np.arange(traffic.turn % (4 * HOUR), traffic.end - HOUR / 2, 4 * HOUR):
        traffic.add(start + traffic.chance.uniform(0, 60, 400), task=2, long=traffic.chance.uniform(600, 1200, 400))


def retry_storm(traffic: Traffic) -> None:
    """One conversation fails 200 times in a row, for ten minutes to an hour."""
    traffic.add(traffic.turn + np.arange(200) * traffic.chance.uniform(3, 18), conversation=1, rate=1)


def wandering_rate(traffic: Traffic) -> None:
    """By 20% from one hour to the next."""
    hours = np.arange(0, traffic.end + HOUR, HOUR)
    traffic.rate *= np.interp(traffic.start, hours, traffic.chance.lognormal(0, 0.2, len(hours)))


def many_tenants(traffic: Traffic) -> None:
    """Thirty, unlike in size and difficulty. One of the ten largest grows to half of the work."""
    chance, shares = traffic.chance, 1 / np.arange(1, 31)
    traffic.tenant = chance.choice(30, len(traffic.start), p=shares / shares.sum())
    traffic.tenant[(traffic.start >= traffic.turn) & (chance.random(len(traffic.start)) < 0.5)] = chance.integers(10)
    traffic.rate *= chance.lognormal(0, 0.6, 30)[traffic.tenant]


Kind = Callable[[Traffic], None]
TUNING_KINDS: tuple[Kind, ...] = (steady, task_mix_reverses, day_and_night, conversations_fail_together, brief_outage)
OTHER_KINDS: tuple[Kind, ...] = (tenant_takes_over, batch_failures_first, retry_storm, wandering_rate, many_tenants)
KINDS = TUNING_KINDS + OTHER_KINDS


def simulate(kind: Kind, seed: int, base: float, turn: float, end: float) -> Traffic:
    traffic = Traffic(np.random.default_rng([seed, KINDS.index(kind)]), base, turn, end)
    kind(traffic)
    return traffic
