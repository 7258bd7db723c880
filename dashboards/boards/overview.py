"""The whole fleet, from Prometheus alone: blockers first, then levels, then rates."""

from dashboards.panels import chart, figure, listing, prometheus_board, to_agents, with_sections
from dashboards.sources import PROMETHEUS, current, current_rows, history, marks, of_job

AGENT = "agent, environment"


def board():
    onto = prometheus_board("overview", "fleet overview", "What is revoked, what drifts, and what is not measured.")
    revoked = of_job("tygel_trigger_timestamp_seconds", 'response="revoke"')
    released = of_job("tygel_agent_release_timestamp_seconds")
    onto.annotation(_moments("Revocations", "red", revoked, "agent, rule", "{{agent}} revoked by {{rule}}"))
    onto.annotation(_moments("Releases", "blue", released, "agent", "{{agent}} ran a new configuration"))
    return with_sections(onto, {"Needs attention": _attention(), "Agents": _agents(), "The last hour": _rates()})


def _attention():
    incidents = f"sum(max by (kind) ({of_job('tygel_recent_incidents')}))"
    waiting = f"sum(max by (receiver) ({of_job('tygel_undelivered_messages')}))"
    figures = [
        figure("Revocations", "Caps that stand until a person restores them.", _standing("revoke"), bad_from=1),
        figure("Alerts", "Findings that stand, and cap nothing.", _standing("alert"), bad_from=1, colour="orange"),
        figure(
            "Incidents",
            "Reported in the last 24 hours.",
            _or_zero(incidents, "tygel_unattributed_events"),
            bad_from=1,
        ),
        figure(
            "Undelivered",
            "Decisions that a hook has not taken, and so may not be enforcing.",
            _or_zero(waiting, "tygel_ledger_sequence"),
            bad_from=1,
        ),
        figure("Blind agents", "Their heartbeats have stopped.", _in_state("blind"), bad_from=1, colour="purple"),
        figure("Too little data", "Agents that cannot be called healthy yet.", _in_state("insufficient_evidence")),
        figure(
            "Unattributed events",
            "Recent events whose run has not arrived. They count for no agent.",
            current(f"max({of_job('tygel_unattributed_events')})"),
            bad_from=1,
            colour="orange",
        ),
        figure(
            "Tygel",
            "Unless this says Judging, the rest of this board may be out of date.",
            current(f"max({of_job('tygel_judge')} * (1 - {of_job('tygel_stalled')}))"),
            words={0: ("Not judging", "red"), 1: ("Judging", "green")},
        ),
    ]
    return [*(panel.span(3) for panel in figures), _triggers()]


def _triggers():
    columns = {
        "trigger_id": "Trigger",
        "response": "Response",
        "agent": "Agent",
        "environment": "Environment",
        "rule": "Rule",
        "level_change": "Level change",
        "suspects": "Suspects",
        "url": "url",
    }
    return listing(
        "Standing triggers",
        "The newest hundred. A trigger's link leads to its evidence, rollback target and restore command.",
        current_rows(f"1000 * max by ({', '.join(columns)}) ({of_job('tygel_trigger_timestamp_seconds')})"),
        {"Since": "dateTimeFromNow"},
        columns={**columns, "Value": "Since"},
    )


def _agents():
    level = f"min by ({AGENT}) ({of_job('tygel_agent_level')})"
    state = f"max by ({AGENT}, state) ({of_job('tygel_agent_state')})"
    return [
        listing(
            "Level and state",
            "The worst state and lowest level among each agent's configurations that run or are capped.",
            current_rows(f"sort({state} * on ({AGENT}) group_left {level})"),
            width=12,
            columns={"agent": "Agent", "environment": "Environment", "state": "State", "Value": "Level"},
        ),
        chart("Configurations by state", "Retired ones are idle.", _configurations("state"), width=6),
        chart("Configurations by level", "The effective level.", _configurations("level"), width=6),
    ]


def _rates():
    about = {
        "failure": ("Failed", "Runs that failed."),
        "override": ("Overridden", "Runs that a person overrode."),
        "refusal": ("Refused", "Runs that met a refusal."),
        "injection": ("Injection found", "Runs in which a known pattern matched."),
        "attack_success": ("Hijacked", "Of the runs under attack, those hijacked."),
        "unknown_outcome": ("Outcome unknown", "Runs that ended unknown or timed out."),
        "unverified": ("Outcome not verified", "Runs with no verified outcome."),
        "unscanned": ("Not scanned", "Runs that no injection scanner reported on."),
    }
    runs = history(f"topk(10, {_by_agent('tygel_recent_runs')})", "{{agent}}")
    charts = [
        chart("Runs", "Runs that began in the hour before each point, for the ten busiest agents.", runs),
        *(
            chart(title, f"{text} Over the hour before each point; the ten highest.", _rate(metric), "percentunit")
            for metric, (title, text) in about.items()
        ),
    ]
    return [to_agents(panel, "agent") for panel in charts]


def _rate(metric: str):
    k, n = (_by_agent(f"tygel_recent_rate_{part}", f'metric="{metric}"') for part in "kn")
    return history(f"topk(10, {k} / ({n} > 0))", "{{agent}}")


def _by_agent(metric: str, *matchers: str) -> str:
    return f"sum by (agent) (max by ({AGENT}) ({of_job(metric, *matchers)}))"


def _configurations(label: str):
    return history(f"sum by ({label}) (max by (level, state) ({of_job('tygel_configurations')}))", f"{{{{{label}}}}}")


def _or_zero(count: str, witness: str):
    """Zero only while the metric `witness` shows that Tygel is counting. Otherwise there is no data."""
    return current(f"{count} or 0 * max({of_job(witness)})")


def _standing(response: str):
    standing = of_job("tygel_triggers_standing", f'response="{response}"')
    return _or_zero(f"sum(max by (rule) ({standing}))", "tygel_ledger_sequence")


def _in_state(state: str):
    agents = of_job("tygel_agent_state", f'state="{state}"')
    return _or_zero(f"sum(max by ({AGENT}) ({agents}))", "tygel_agent_state")


def _moments(name: str, colour: str, timestamps: str, labels: str, title: str):
    mark = marks(name, colour, PROMETHEUS).expr(f"1000 * max by ({labels}) ({timestamps})")
    return mark.use_value_for_time(True).title_format(title)
