"""What a result offers in a notebook."""

from functools import partial

import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn import metrics
from matplotlib.text import Text
from sklearn.metrics import accuracy_score

import faircode
from tests.support import EXAMPLES, one, people

TABLE = people(3000, gap=0.8)
RESULT = faircode.audit(TABLE.label, TABLE.decision, TABLE[["group", "town"]], score=TABLE.score)


@pytest.mark.parametrize("groups", [TABLE.town, pl.Series("town", TABLE.town.tolist())])
def test_by_group_of_a_named_series_is_fairlearns(groups):
    rates = ("selection_rate", "true_positive_rate", "false_positive_rate", "false_negative_rate")
    theirs = metrics.MetricFrame(
        metrics={name: getattr(metrics, name) for name in rates} | {"accuracy": accuracy_score},
        y_true=TABLE.label,
        y_pred=TABLE.decision,
        sensitive_features=TABLE.town,
    ).by_group
    ours = faircode.audit(TABLE.label, TABLE.decision, groups).by_group
    pd.testing.assert_frame_equal(ours[theirs.columns].sort_index(), theirs, check_index_type=False)
    assert RESULT.by_group.loc["town"].to_numpy() == pytest.approx(ours.to_numpy())


@pytest.mark.parametrize("name", ["demographic_parity", "equalized_odds", "equal_opportunity"])
def test_the_widest_gaps_are_fairlearns_differences(name):
    theirs = partial(getattr(metrics, f"{name}_difference"), TABLE.label, TABLE.decision)
    ours = one(RESULT.widest, attribute="town", metric=f"{name}_diff").value
    assert ours == pytest.approx(theirs(sensitive_features=TABLE.town))


@pytest.mark.parametrize(
    "given",
    [TABLE.score, TABLE.score.round(1), TABLE.score * 9 - 4, np.c_[1 - TABLE.score, TABLE.score]],
)
def test_probabilities_point_to_score(given):
    with pytest.raises(faircode.InputError, match="`score=`"):
        faircode.audit(TABLE.label, given, TABLE.group)


def test_the_plots_draw_the_results_own_figures():
    names, bars, _ = RESULT.plot("rates", "group").axes
    recall = RESULT.rates.query("attribute == 'group' and rate == 'true_positive_rate'")
    assert [label.get_text() for label in names.get_yticklabels()] == recall.group.tolist()
    assert [bar.get_width() for bar in bars.patches[1::2]] == pytest.approx(recall.value.tolist())
    assert list(bars.lines[1].get_xdata()) == recall[["ci_low", "ci_high"]].iloc[0].tolist()
    gaps = RESULT.plot("gaps", "group").axes
    [odds] = [axes for axes in gaps if axes.get_xlabel().startswith("Equalized odds")]
    gap = one(RESULT.gaps, attribute="group", metric="equalized_odds_diff")
    assert [list(line.get_xdata()) for line in odds.lines[1:]] == [
        [gap.ci_low, gap.ci_high],
        [gap.value],
    ]
    curves = {line.get_gid(): line.get_xydata() for line in RESULT.plot("scores").axes[0].lines}
    assert curves["B"] == pytest.approx(np.array(RESULT.scores.groups[1].roc))


@pytest.mark.parametrize("kind", ["rates", "gaps", "scores"])
def test_names_stay_text_in_a_plot(kind):
    names = TABLE.group.map({"A": r"$\nonsense$", "B": "_hidden"}).rename("$^$")
    result = faircode.audit(TABLE.label, TABLE.decision, names, score=TABLE.score)
    assert result.plot(kind)._repr_png_().startswith(b"\x89PNG")


def test_a_plot_that_cannot_be_drawn_says_why():
    result = faircode.audit(None, TABLE.decision, TABLE.group)
    assert len(result.plot().axes) == 1
    for arguments, reason in (
        (["scores"], "score="),
        (["gap"], "'gaps'"),
        (["gaps", "g"], "'group'"),
    ):
        with pytest.raises(faircode.InputError, match=reason):
            result.plot(*arguments)


def test_the_view_stays_short():
    many = {"a": TABLE.years.astype(str), "b": TABLE.town, "c": TABLE.group}
    page = faircode.audit(TABLE.label, TABLE.decision, many)._repr_html_()
    assert (page.count("<tr"), "the other 25 groups" in page, "B (c)" in page) == (11, True, True)


@pytest.mark.usefixtures("cli")
@pytest.mark.slow
def test_the_example_notebook_in_jupyter(client):
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)
    nbclient.NotebookClient(notebook).execute()
    shown = [
        out.data for cell in notebook.cells for out in cell.get("outputs", ()) if "data" in out
    ]
    assert "Warning: similar accuracy" in shown[0]["text/html"]
    assert sum("image/png" in data for data in shown) == 3
    [run] = client.search_runs(["0"], max_results=1)
    assert run.data.tags["faircode.outcome"] == "warning"
    assert str(run.data.metrics["worst_equalized_odds_gap"]) == shown[-1]["text/plain"]


def test_plots_use_the_users_names():
    table = people(2000, gap=0.8)
    names = {"group": {"name": "origin", "groups": {"A": "Islanders", "B": "Mainlanders"}}}
    result = faircode.audit("label", "decision", ["group"], data=table, score="score", names=names)
    for kind in ("rates", "gaps", "scores"):
        texts = {text.get_text() for text in result.plot(kind).findobj(Text)}
        assert "Mainlanders" in texts
        assert any(text.startswith("origin") for text in texts)
        assert not texts & {"A", "B"}
