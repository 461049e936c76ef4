import json

import pytest

from helpers import Page, reidtrain
from reidtrain.reports.charts import BOTTOM, LEFT, RIGHT, TOP, line_chart


def test_the_report_is_one_page_with_the_runs_scores(run, cache, tmp_path):
    reidtrain("report", "--model", run, "--cache", cache, "--out", tmp_path / "r.html")
    page, scores = Page(tmp_path / "r.html"), json.loads((run / "metrics.json").read_text())
    assert page.is_self_contained() and page.tags.count("svg") == 2
    assert f"mAP{scores['mAP']:.1%}" in page.text
    assert page.text.count("✓ right") + page.text.count("✗ wrong") == 120
    assert all(text in page.text for text in ("Scores by camera", "model.backbone", "fcn_sha256"))


def test_a_chart_worked_out_on_paper():
    chart = line_chart("", "", {"a": [10, 5, 0]})
    assert chart.lines["a"] == [(LEFT, TOP), ((LEFT + RIGHT) / 2, (TOP + BOTTOM) / 2), (RIGHT, BOTTOM)]
    assert [label for _, label in chart.y_ticks] == ["0", "2", "4", "6", "8", "10"]


@pytest.mark.parametrize("values", [[3.0], [100.0] * 20, [0.0, 0.0]])
def test_a_flat_line_stays_inside_the_chart(values):
    assert all(TOP <= y <= BOTTOM for _, y in line_chart("", "", {"a": values}).lines["a"])
