"""What holds for every dashboard's JSON."""

import json
import re

import pytest

from tygel.deliver.grafana import dashboards

BOARDS = {board["uid"]: board for board in dashboards()}
each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


@each_board
def test_missing_data_looks_missing_and_never_green(board):
    for panel in panels(board):
        defaults = panel["fieldConfig"]["defaults"]
        assert defaults["noValue"] == "No data"
        if panel["type"] == "timeseries":
            assert defaults["custom"]["spanNulls"] is False
        else:
            assert "green" not in {step["color"] for step in defaults["thresholds"]["steps"]}
        if panel["type"] == "stat":
            assert panel["options"]["reduceOptions"]["calcs"] == ["last"]
            assert all(target.get("instant") or "rawSql" in target for target in panel["targets"])


@each_board
def test_each_panel_has_a_meaning_a_unit_and_a_place_of_its_own(board):
    taken = []
    for panel in panels(board):
        assert panel["description"]
        assert panel["type"] == "table" or panel["fieldConfig"]["defaults"]["unit"]
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        assert x + w <= 24
        taken += [(column, row) for column in range(x, x + w) for row in range(y, y + h)]
    assert len(taken) == len(set(taken))


@each_board
def test_links_lead_to_boards_and_variables_that_exist(board):
    for uid, variable in re.findall(r"/d/([\w-]+)\?var-(\w+)", json.dumps(board)):
        assert variable in {known["name"] for known in BOARDS[uid]["templating"]["list"]}
    sources = {f"${{{known['name']}}}" for known in board["templating"]["list"] if known["type"] == "datasource"}
    assert {panel["datasource"]["uid"] for panel in panels(board)} == sources


@pytest.mark.parametrize("uid", ["tygel-overview", "tygel-health"])
def test_an_embedded_install_needs_only_prometheus(uid):
    assert "clickhouse-datasource" not in json.dumps(BOARDS[uid])
