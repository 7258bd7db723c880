"""The pages on injection findings, incidents and unattributed events."""

from functools import partial

from fastapi import Request, Response

from tygel.console.charts import chart_over, line_of
from tygel.console.page import Reader, only, page_router, render
from tygel.console.paging import PageNumber, queried_page
from tygel.console.words import runs_that
from tygel.reports.period import Period, PeriodName, period_of, rates_over, sums_of
from tygel.reports.threats import FINDING_KEYS, LONGEST_CHECKED, MOST_CHECKED, Threats, unattributed
from tygel.web.access import Caller
from tygel.web.services import Monitor, Services

router = page_router()


@router.get("/threats")
def threats_page(
    request: Request,
    services: Monitor,
    caller: Reader,
    agent: str = "",
    period: PeriodName | None = None,
    page: PageNumber = 1,
    incidents: PageNumber = 1,
) -> Response:
    viewer = only(caller, agent)
    shown, threats = _threats(services, viewer, period)
    metrics = ("injection", "attack_success", "unscanned")
    steps = rates_over(services.database, shown, viewer.sql_on_counts(), metrics)[()]
    now = services.ledger.clock()
    arrived_since = max(shown.start, now - LONGEST_CHECKED)
    return render(
        request,
        "threats.html",
        agent=agent,
        period=shown,
        sums=sums_of(steps),
        charts=[
            chart_over(shown, runs_that("injection"), [line_of("with a finding", steps, "injection")]),
            chart_over(shown, runs_that("unscanned"), [line_of("not scanned", steps, "unscanned", "quiet")]),
        ],
        findings=queried_page(threats.findings, page),
        incidents=queried_page(threats.incidents, incidents),
        unattributed=unattributed(services.database, arrived_since, now - services.policy.run_timeout, viewer.sql()),
        arrived_since=arrived_since,
        most_checked=MOST_CHECKED,
    )


@router.get("/finding")
def finding_page(
    request: Request,
    services: Monitor,
    caller: Reader,
    agent: str = "",
    period: PeriodName | None = None,
    page: PageNumber = 1,
) -> Response:
    finding = {key: request.query_params.get(key, "") for key in FINDING_KEYS}
    shown, threats = _threats(services, only(caller, agent), period)
    runs = queried_page(partial(threats.runs_with, finding), page)
    return render(request, "finding.html", agent=agent, period=shown, finding=finding, runs=runs)


def _threats(services: Services, viewer: Caller, name: PeriodName | None) -> tuple[Period, Threats]:
    period = period_of(services.database, viewer.sql_on_counts(), name, services.ledger.clock())
    return period, Threats(services.database, period.start, viewer.sql())
