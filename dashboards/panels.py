"""The kinds of panel, styled once. None is green for want of data: only a state that Tygel reports can be."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

from dashboards import sources
from dashboards.sources import Query, Sql
from tygel.autonomy.levels import LEVELS, writes_at

NO_DATA = "No data"
_LEVEL_COLOURS = {"deny": "red", "require_approval": "orange", "allow": "blue"}
_WORD_COLOURS = {
    **{level: _LEVEL_COLOURS[writes_at(level)] for level in LEVELS},
    **dict.fromkeys(
        ("revoked", "revoke", "firing", "succeeded", "disobeyed", "seen violated", "violated", "failed"), "red"
    ),
    **dict.fromkeys(("drifting", "alert", "detected"), "orange"),
    "blind": "purple",
    "healthy": "green",
}
# What a column means is told by its name, on every board.
_COLOURED = ("Level", "To level", "State", "Response", "Status", "Result")
_AGENT_BOARD = "/d/tygel-agent?var-agent=${%s:percentencode}&${__url_time_range}"
_LINKS = {
    "Agent": ("This agent", _AGENT_BOARD % "__data.fields.Agent"),
    "Run": (
        "This run's mandate and chain",
        "/d/tygel-control?var-run=${__data.fields.Run:percentencode}&${__url_time_range}",
    ),
    "Trigger": ("Its evidence, in the console", "${__data.fields.url:raw}"),
}


def board(uid: str, title: str, description: str, since: str) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Tygel").type(model.DashboardLinkType.DASHBOARDS).tags(["tygel"]).keep_time(True)
    return (
        dashboard.Dashboard(f"Tygel: {title}")
        .uid(f"tygel-{uid}")
        .description(description)
        .tags(["tygel"])
        .time(f"now-{since}", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others)
    )


def prometheus_board(uid: str, title: str, description: str) -> dashboard.Dashboard:
    variables = [sources.source_variable(sources.PROMETHEUS, "Prometheus"), sources.job_variable()]
    return board(uid, title, description, "6h").variables(variables)


def clickhouse_board(uid: str, title: str, description: str, one_agent: bool = False) -> dashboard.Dashboard:
    variables = [
        sources.source_variable(sources.CLICKHOUSE, "ClickHouse"),
        sources.column_variable("environment"),
        sources.column_variable("agent", "environment", offer_all=not one_agent),
    ]
    return board(uid, title, description, "24h").variables(variables).annotations(sources.stored_marks())


def with_sections(onto: dashboard.Dashboard, sections: Mapping[str, Sequence[dashboard.Panel]]) -> dashboard.Dashboard:
    for title, panels in sections.items():
        onto.with_row(dashboard.Row(title))
        for panel in panels:
            onto.with_panel(panel)
    return onto


def figure(
    title: str,
    about: str,
    query: Query,
    unit: str = "short",
    *,
    bad_from: float | None = None,
    colour: str = "red",
    words: Mapping[int, tuple[str, str]] | None = None,
) -> stat.Panel:
    """One number, coloured from `bad_from` up. `words` replaces a value by a text and a colour."""
    steps = [] if bad_from is None else [model.Threshold(value=bad_from, color=colour)]
    panel = _common(stat.Panel(), title, about, query, 4, 4).unit(unit).thresholds(_thresholds(*steps))
    panel.graph_mode(style.BigValueGraphMode.NONE).reduce_options(common.ReduceDataOptions().calcs(["last"]))
    return panel.mappings([_mapping(words)]) if words else panel


def chart(
    title: str, about: str, query: Query, unit: str = "short", *, width: int = 8, bars: bool = False
) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST)
    panel = (
        _common(timeseries.Panel(), title, about, query, width, 8)
        .unit(unit)
        .min(0)
        .span_nulls(False)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC_BY_NAME))
        .legend(legend.placement(style.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING))
    )
    if isinstance(query, Sql):
        # Runs are counted by five minutes, and a rate over fewer runs would be mostly noise.
        panel.interval("5m").max_data_points(100).display_name("${__field.labels.series}")
    if bars:
        panel.draw_style(style.GraphDrawStyle.BARS).fill_opacity(80)
        panel.stacking(common.StackingConfig().mode(style.StackingMode.NORMAL))
    return panel


def to_agents(panel: timeseries.Panel, label: str = "series") -> timeseries.Panel:
    """For a chart with one line for each agent: a click on a line opens that agent's board."""
    link = dashboard.DashboardLink("This agent").url(_AGENT_BOARD % f"__field.labels.{label}")
    return panel.data_links([link])


def listing(
    title: str,
    about: str,
    query: Query,
    units: Mapping[str, str] | None = None,
    *,
    width: int = 24,
    columns: Mapping[str, str] | None = None,
) -> table.Panel:
    """For Prometheus, `columns` names and orders the labels and `Value`."""
    panel = _common(table.Panel(), title, about, query, width, 8).filterable(True).thresholds(_thresholds())
    if columns:
        order = {name: place for place, name in enumerate(columns)}
        options = {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": dict(columns)}
        panel.with_transformation(model.DataTransformerConfig(id_val="organize", options=options))
    shown = set(columns.values()) if columns else query.columns
    for name, unit in (units or {}).items():
        _override(panel, name, {"unit": unit})
    for name in (name for name in _COLOURED if name in shown):
        words = {word: (word, colour) for word, colour in _WORD_COLOURS.items()}
        rungs = {rung: words[level] for rung, level in enumerate(LEVELS)}
        mapping = _mapping(rungs if columns and name == "Level" else words)
        _override(panel, name, {"mappings": [mapping], "custom.cellOptions": {"type": "color-text"}})
    for name in (name for name in _LINKS if name in shown):
        _override(panel, name, {"links": [dict(zip(("title", "url"), _LINKS[name], strict=True))]})
    if "Trigger" in shown:
        _override(panel, "url", {"custom.hidden": True, "custom.hideFrom.viz": True})
    return panel


def _common(panel, title: str, about: str, query: Query, width: int, height: int):
    panel.title(title).description(about).datasource(query.source).with_target(query)
    return panel.span(width).height(height).no_value(NO_DATA)


def _thresholds(*steps: model.Threshold) -> dashboard.ThresholdsConfig:
    """Grafana's own base colour is green, and it paints "No data" with it."""
    base = model.Threshold(value=None, color="text")
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps([base, *steps])


def _mapping(words: Mapping[int, tuple[str, str]] | Mapping[str, tuple[str, str]]) -> model.ValueMap:
    results = {str(value): model.ValueMappingResult(text=text, color=colour) for value, (text, colour) in words.items()}
    return model.ValueMap(options=results)


def _override(panel: table.Panel, column: str, properties: Mapping[str, object]) -> None:
    values = [model.DynamicConfigValue(id_val=name, value=value) for name, value in properties.items()]
    panel.override_by_name(column, values)
