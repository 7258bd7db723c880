"""Every rate, split by the version key that the reader chooses."""

from grafana_foundation_sdk.builders.dashboard import CustomVariable
from grafana_foundation_sdk.models.dashboard import VariableOption

from dashboards.panels import chart, clickhouse_board, listing, with_sections
from dashboards.shared import MEASURE_COLUMNS, MEASURE_UNITS, RATES, measure_charts, triggers
from dashboards.sources import Sql, chosen, column_variable, over_time, text_of
from tygel.events.types import VERSION_KEYS

SPLITS = ("agent", *VERSION_KEYS, "tenant")
FILTERS = ("model_version", "prompt_version", "tool_version", "policy_version")
# Two agents that both call a prompt p-7 do not share it, as they would a model or a tool.
OWN = ("agent_version", "prompt_version")
VALUES = {key: f"concat(agent, ' ', {key})" if key in OWN else key for key in SPLITS[1:]}
# The variable picks among columns and is never one itself, since a link can set it to anything.
SPLIT = "multiIf(" + "".join(f"{text_of('by')} = '{key}', {value}, " for key, value in VALUES.items()) + "agent)"
ROWS = f"{RATES} AND {chosen(*FILTERS)}"


def board():
    onto = clickhouse_board("drift", "drift by version", "Which agent, model, prompt, tool or policy changed a rate.")
    first = VariableOption(text="prompt_version", value="prompt_version")
    by = CustomVariable("by").label("Split by").values(",".join(SPLITS)).current(first).allow_custom_value(False)
    onto.with_variable(by)
    for key in FILTERS:
        onto.with_variable(column_variable(key, "agent", "environment"))
    side_by_side = listing(
        "Side by side",
        "Raw rates over the time range. Unlike triggers, they do not allow for versions doing different work.",
        Sql(f"""
            SELECT toString({SPLIT}) AS "Value", sum(runs) AS "Runs", {MEASURE_COLUMNS},
              min(time) AS "First", max(time) AS "Last"
            FROM {ROWS} AND $__timeFilter(time)
            GROUP BY "Value" ORDER BY sum(failure_k) / (sum(runs) + 100) DESC LIMIT 200"""),
        MEASURE_UNITS,
    )
    runs = chart("Runs", "The ten busiest.", over_time(ROWS, SPLIT, "sum(runs)"), width=24, bars=True)
    return with_sections(
        onto,
        {
            "What Tygel found": [triggers("Triggers on rates", "metric != ''")],
            "By $by": [side_by_side, runs, *measure_charts(ROWS, SPLIT)],
        },
    )
