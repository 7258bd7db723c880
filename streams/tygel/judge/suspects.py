"""Names the versions that explain a change, and those to go back to."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from tygel.autonomy.scope import Scope, versions_of
from tygel.detect.intervals import innocence, surprise
from tygel.events.types import UNKNOWN, VERSION_KEYS

# A release this long before the onset may have caused it, or as long before as the evidence took to gather.
NEAR_RELEASE = 2 * 3600
# Log likelihood ratios: about 20 to 1, and 400 to 1.
CLEARED, IMPLICATED = 3, 6
MOST_PATIENTS = 50


@dataclass(frozen=True)
class Share:
    """A configuration's runs in some time, the bad ones, and how many would have been usual."""

    configuration: dict[str, str]
    first_seen: float
    runs: float
    bad: float
    expected: float

    @property
    def excess(self) -> float:
        return max(0, self.bad - self.expected)


@dataclass(frozen=True)
class Inquest:
    since: float
    until: float
    # The configurations that the evidence is about.
    patients: Sequence[Share]
    # Every running configuration. It costs a query, so it is only asked for once a release is in question.
    witnesses: Callable[[], Sequence[Share]]
    # The older configurations of a patient's agent and environment that have run since some time, latest first.
    predecessors: Callable[[Share, float], Sequence[dict[str, str]]]
    # How a configuration did in the day before the onset.
    record: Callable[[dict[str, str]], Share]
    capped: Callable[[Scope], bool]


def suspects_of(inquest: Inquest) -> tuple[tuple[str, ...], dict[str, str] | None]:
    """Several where the data cannot tell them apart, and none where no release explains most of the change."""
    patients = sorted(inquest.patients, key=lambda patient: -patient.excess)[:MOST_PATIENTS]
    releases = [(patient, before) for patient in patients if (before := _replaced_by(patient, inquest))]
    blame: Counter[str] = Counter()
    for patient, before in releases:
        blame.update({key: patient.excess for key in VERSION_KEYS if before[key] != patient.configuration[key]})
    changed = [key for key in VERSION_KEYS if blame[key] > sum(patient.excess for patient in patients) / 2]
    if not changed:
        return (), None
    releases = [(p, before) for p, before in releases if any(before[key] != p.configuration[key] for key in changed)]
    suspects = _told_apart(changed, releases, inquest.witnesses())
    if len({patient.configuration["agent"] for patient in inquest.patients}) > 1:
        return suspects, {key: Counter(before[key] for _, before in releases).most_common(1)[0][0] for key in suspects}
    versions = versions_of(releases[0][1])
    return suspects, {key: value for key, value in versions.items() if value != UNKNOWN or key in changed}


def totals(shares: Iterable[Share]) -> tuple[float, float]:
    listed = list(shares)
    return sum(share.bad for share in listed), sum(share.expected for share in listed)


def multiple_of(shares: Iterable[Share]) -> float:
    """How many times as many runs went bad as usual."""
    bad, expected = totals(shares)
    return max(1.25, bad / (expected + 1))


def _replaced_by(patient: Share, inquest: Inquest) -> dict[str, str] | None:
    """The last sound configuration before the patient, if the patient was released, or ramped up, near the onset."""
    near = inquest.since - max(NEAR_RELEASE, inquest.until - inquest.since)
    if not (earlier := inquest.predecessors(patient, 0 if patient.first_seen >= near else near)):
        return None
    if patient.first_seen < near:
        own, theirs = inquest.record(patient.configuration), inquest.record(earlier[0])
        if _did_better([own], patient) or own.runs >= theirs.runs:
            return None
    kin = [w for w in inquest.witnesses() if w.configuration["agent"] == patient.configuration["agent"]]
    ill = [witness for witness in kin if surprise(witness.bad, witness.expected) > IMPLICATED]
    sound = [c for c in earlier if not inquest.capped(c) and all(c != witness.configuration for witness in ill)]
    # What has long run unchanged went bad too, so the release is not to blame.
    if any(w.first_seen < near and w.configuration in earlier and not inquest.capped(w.configuration) for w in ill):
        return None
    # One that was itself replaced too soon to show anything may be where the fault came in.
    for configuration in sound:
        record = inquest.record(configuration)
        since_onset = (witness for witness in kin if witness.configuration == configuration)
        is_tried = record.first_seen < near and surprise(record.bad, record.expected) < IMPLICATED
        if is_tried or _did_better([record, *since_onset], patient):
            return configuration
    return sound[-1] if sound else None


def _did_better(shares: Sequence[Share], patient: Share) -> bool:
    """These runs are shown to have gone bad at the usual rate, and not at the patient's."""
    rate, usual = (max(runs, 0.5) / max(patient.runs, 1) for runs in (patient.bad, patient.expected))
    runs, bad = sum(share.runs for share in shares), sum(share.bad for share in shares)
    return innocence(bad, runs * usual, rate / usual) > CLEARED


def _told_apart(
    changed: Sequence[str], releases: Sequence[tuple[Share, Scope]], witnesses: Sequence[Share]
) -> tuple[str, ...]:
    """Asks how each new version does where it runs without the others."""
    new = {
        key: {p.configuration[key] for p, before in releases if p.configuration[key] not in (before[key], UNKNOWN)}
        for key in changed
    }
    agents = {patient.configuration["agent"] for patient, _ in releases}

    def carried(configuration: Mapping[str, str]) -> list[str]:
        # Two agents that are both at version 2.0 share nothing by that.
        foreign = () if configuration["agent"] in agents else ("agent_version",)
        return [key for key in changed if configuration[key] in new[key] and key not in foreign]

    ill = [patient.configuration for patient, _ in releases]
    multiple = multiple_of(witness for witness in witnesses if witness.configuration in ill)
    implicated, open_keys = [], []
    for key in changed:
        bad, expected = totals(witness for witness in witnesses if carried(witness.configuration) == [key])
        # Where another version is to blame, this one is innocent in any company that lacks that one.
        apart = totals(w for w in witnesses if key in (keys := carried(w.configuration)) and len(keys) < len(changed))
        if surprise(bad, expected) > IMPLICATED and innocence(bad, expected, multiple) < 0:
            implicated.append(key)
        elif innocence(*apart, multiple) < CLEARED:
            open_keys.append(key)
    return tuple(implicated or open_keys or changed)
