"""What a narrowed reader is told, on any route, must not depend on what others have done."""

import re
from difflib import unified_diff

import pytest

from tests.ladder.routes import OPEN, address, life_of, routes_of, stop_the_wall_clock
from tests.ladder.support import PROMOTE, RESTORE, REVOKE, policy, token, tokens
from tests.support.events import at
from tygel.autonomy.trigger import trigger_id

OWN = {"agent": "hr", "tenant": "nordic"}
HIJACKED = "{name: hijacked, kind: blocker, when: {type: injection}, by: [agent, tenant], revoke_to: shadow}"
NOW, LATER = 1_000, 1_010
# The gate's answer says how long the ledger is, so that a caller can put answers and hooks in order.
SEQUENCE = re.compile(r'"sequence":\d+,"valid')


def live(api, word, whose):
    """Runs, a hijack, a canary, a restoration that owes a review, and a revocation by hand."""
    api.now = at(NOW)
    api.send(*life_of(NOW, word, **whose))
    api.look()
    api.now = at(NOW + 1)
    why = {"reason": f"{word}-reason"}
    api.decide(RESTORE, trigger_ids=[trigger_id("hijacked", whose, None)], resolution="accepted", **why)
    api.decide(PROMOTE, scope={**whose, "prompt_version": f"{word}-prompt"}, level="capped_canary", **why)
    api.decide(REVOKE, scope=whose, revoke_to="offline", **why)


def names_of(word, whose):
    id, side = trigger_id("hijacked", whose, None), f"{whose['agent']},tenant={whose['tenant']}"
    named = {"id": id, "trigger_id": id, "run_id": f"{word}-run", "name": whose["agent"], "a": side, "b": side}
    return {**whose, **named, "pattern_id": f"{word}-pattern"}


def everything_read(api, *named):
    answers, api.now = {}, at(LATER)
    for (method, path), parameters in routes_of(api.app).items():
        for names in named if method == "GET" and path not in OPEN else ():
            for optional in ((), names):
                url, query = address(path, parameters, names, optional)
                if (asked := f"{url} {query}") not in answers:
                    answer = api.get(url, "narrow", **query)
                    assert answer.status_code < 500, (asked, answer.text)
                    answers[asked] = f"{answer.status_code} {SEQUENCE.sub('', answer.text)}"
    return answers


@pytest.mark.parametrize(
    ("limits", "others"),
    [
        ({"tenants": ["nordic"]}, [{"agent": "hr", "tenant": "bank"}, {"agent": "hidden-agent", "tenant": "bank"}]),
        ({"agents": ["hr"]}, [{"agent": "pay", "tenant": "nordic"}]),
    ],
    ids=["tenant", "agent"],
)
def test_no_reading_route_shows_anything_of_another(new_api, monkeypatch, limits, others):
    stop_the_wall_clock(monkeypatch, LATER)
    api = new_api(policy(HIJACKED, rest=tokens(token("narrow", ["read", "gate"], **limits))), now=NOW)
    live(api, "own", OWN)
    named = names_of("own", OWN), names_of("other0", others[0])
    before = everything_read(api, *named)
    for seen in ("own-prompt", "own-pattern", "own-suite", "own-open", "own-reason"):
        assert any(answer.startswith("200") and seen in answer for answer in before.values()), seen

    for number, whose in enumerate(others):
        live(api, f"other{number}", whose)
    after = everything_read(api, *named)
    changed = {
        asked: "\n".join(unified_diff(*(re.split("[\n,]", each[asked]) for each in (before, after)), n=0))[:1000]
        for asked in before
        if before[asked] != after[asked]
    }
    assert not changed, "\n".join(f"{asked}\n{difference}" for asked, difference in changed.items())
