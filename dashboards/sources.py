"""Queries, variables and annotations for the two data sources."""

import re
from inspect import cleandoc

from grafana_foundation_sdk.builders import dashboard, prometheus
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import VariableOption, VariableRefresh, VariableSort
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from tygel.autonomy.scope import short_name
from tygel.events.types import VERSION_KEYS

CLICKHOUSE = DataSourceRef(type_val="grafana-clickhouse-datasource", uid="${clickhouse}")
PROMETHEUS = DataSourceRef(type_val="prometheus", uid="${prometheus}")
EVERY = "(all)"
# A configuration's reported versions, in words.
_PAIRS = ", ".join(f"('{short_name(key)}', {key})" for key in VERSION_KEYS)
VERSIONS = (
    "ifNull(nullIf(arrayStringConcat(arrayMap(v -> concat(v.1, '=', v.2), "
    f"arrayFilter(v -> v.2 != 'unknown', [{_PAIRS}])), ' '), ''), '(versions unknown)')"
)


class Sql(Builder[UnknownDataquery]):
    """A query for the ClickHouse plugin, which the SDK has no builder for."""

    source = CLICKHOUSE

    def __init__(self, sql: str, as_series: bool = False) -> None:
        self._sql, self._as_series = cleandoc(sql), as_series
        self.columns = set(re.findall(r'AS "(.+?)"', sql))

    def build(self) -> UnknownDataquery:
        return UnknownDataquery(
            {
                "refId": "A",
                "datasource": CLICKHOUSE,
                "editorType": "sql",
                "queryType": "timeseries" if self._as_series else "table",
                "format": 0 if self._as_series else 1,
                "pluginVersion": "4.20.0",
                "rawSql": self._sql,
            }
        )


class Promql(prometheus.Dataquery):
    source = PROMETHEUS

    def __init__(self, expression: str) -> None:
        super().__init__()
        self.ref_id("A").datasource(PROMETHEUS).expr(cleandoc(expression))


Query = Sql | Promql


def current(expression: str) -> Promql:
    """Only the present: the last value of a range would go on showing after the data has stopped."""
    return Promql(expression).instant()


def current_rows(expression: str) -> Promql:
    return current(expression).format(PromQueryFormat.TABLE)


def history(expression: str, legend: str) -> Promql:
    return Promql(expression).range().legend_format(legend)


def of_job(metric: str, *matchers: str) -> str:
    return metric + "{" + ", ".join(('job="$job"', *matchers)) + "}"


def text_of(variable: str) -> str:
    """Grafana's quoting formats leave backslashes alone, so a name ending in one would break out of its string."""
    return f"decodeURLComponent('${{{variable}:percentencode}}')"


def chosen(*variables: str) -> str:
    """A condition: the columns of these names hold what the variables are set to."""
    return " AND ".join(f"({text_of(name)} = '{EVERY}' OR {name} = {text_of(name)})" for name in variables)


def in_range(view: str, *parameters: str) -> str:
    """A view that takes the time range as parameters."""
    return f"{view}({', '.join((*parameters, 'since = $__fromTime', 'until = $__toTime'))})"


def listed(array: str) -> str:
    return f"arrayStringConcat({array}, ', ')"


def share(k: str, n: str) -> str:
    """NULL, and so a gap, where there is nothing to divide by."""
    return f"sum({k}) / nullIf(sum({n}), 0)"


def over_time(rows: str, series: str, k: str, n: str | None = None, most: int = 10) -> Sql:
    """`k`, or `k` of `n`, for the `most` highest series. `rows` is what follows FROM, and has a `time`."""
    # The added runs keep a series with one bad run of two from pushing out a real regression.
    height = "sum(k) OVER whole" + (" / (sum(n) OVER whole + 100)" if n else "")
    return Sql(
        f"""SELECT step, series, value FROM (
          SELECT step, series, {"k / nullIf(n, 0)" if n else "toNullable(toFloat64(k))"} AS value FROM (
            SELECT *, {height} AS height FROM (
              SELECT $__timeInterval(time) AS step, toString({series}) AS series, {k} AS k{f", {n} AS n" if n else ""}
              FROM {rows} AND $__timeFilter(time)
              GROUP BY step, series
            ) WINDOW whole AS (PARTITION BY series)
          ) QUALIFY dense_rank() OVER (ORDER BY height DESC, series) <= {most}
          ORDER BY series, step WITH FILL STEP $__interval_s
        ) ORDER BY step, series""",
        as_series=True,
    )


def source_variable(source: DataSourceRef, label: str) -> dashboard.DatasourceVariable:
    return dashboard.DatasourceVariable(label.lower()).label(label).type(source.type_val)


def job_variable() -> dashboard.QueryVariable:
    return _choice("job", PROMETHEUS, "label_values(tygel_judge, job)").label("Install").allow_custom_value(False)


def column_variable(column: str, *within: str, offer_all: bool = True) -> dashboard.QueryVariable:
    where = f" WHERE {chosen(*within)}" if within else ""
    sql = f"SELECT {column} FROM v_configurations{where} GROUP BY {column} ORDER BY max(last_run) DESC LIMIT 1000"
    variable = _choice(column, CLICKHOUSE, sql).label(short_name(column).replace("_", " ").capitalize())
    everything = VariableOption(text="All", value="$__all")
    return variable.include_all(True).all_value(EVERY).current(everything) if offer_all else variable


def _choice(name: str, source: DataSourceRef, query: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(name).datasource(source).query(query)
    return variable.refresh(VariableRefresh.ON_DASHBOARD_LOAD).sort(VariableSort.ALPHABETICAL_ASC)


def marks(name: str, colour: str, source: DataSourceRef) -> dashboard.AnnotationQuery:
    return dashboard.AnnotationQuery().name(name).icon_color(colour).datasource(source).enable(True)


def stored_marks() -> list[dashboard.AnnotationQuery]:
    """Revocations and releases of the chosen agent. Grafana shows a mark's text as HTML, so it is escaped."""
    revocations = f"""
        SELECT time, encodeXMLComponent(concat(agent, ' capped at ', revoke_to, ' by ', rule, ': ', summary)) AS text
        FROM v_triggers WHERE response = 'revoke' AND $__timeFilter(time) AND (agent = '' OR {chosen("agent")})
        ORDER BY time DESC LIMIT 100"""
    releases = f"""
        SELECT first_run AS time, encodeXMLComponent(concat(agent, ' first ran as ', {VERSIONS})) AS text
        FROM v_configurations WHERE $__timeFilter(first_run) AND {chosen("agent", "environment")}
        ORDER BY time DESC LIMIT 100"""
    return [
        marks("Revocations", "red", CLICKHOUSE).target(Sql(revocations)),
        marks("Releases", "blue", CLICKHOUSE).target(Sql(releases)),
    ]
