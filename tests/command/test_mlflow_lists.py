"""What MLflow's lists show: the keys, the runs' names and descriptions, the versions' decisions."""

import mlflow
import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference

from faircode import InputError
from pipeline import log_audit
from pipeline.tracking.run_names import is_made_up
from pipeline.tracking.session import NOTE_TAG
from pipeline.tracking.version_page import with_decision
from tests.support import one, people, write_no_report

TABLE = people(2000, gap=0.8)
ASKED = {"groups": ["group"], "favourable": "positive"}


@pytest.fixture(autouse=True)
def without_pdf(monkeypatch):
    write_no_report(monkeypatch)


def latest(client):
    [run] = client.search_runs(["0"], max_results=1)
    return run


def name_and_note(client):
    run = latest(client)
    return run.info.run_name, run.data.tags[NOTE_TAG]


def test_hmda_logs_at_most_2000_keys_and_loses_no_figure(cli, client, real_data):
    attributes = ["race", "ethnicity", "sex", "age"]
    ran = cli.audit(
        real_data / "hmda-scored.parquet",
        tracked=True,
        label={"column": "high_priced"},
        favourable="negative",
        groups=attributes,
        model={"score": {"column": "score_boosted", "threshold": 0.18}},
    )
    logged = client.get_run(ran.printed("Run")).data
    assert len(logged.metrics) + len(logged.params) + len(logged.tags) <= 2000
    assert {key.split("/")[0] for key in logged.metrics if "/" in key} == {"_", *attributes}
    single = ran.gaps.query("attribute in @attributes").dropna(subset="value")
    endings = [key.rpartition("/")[2] for key in logged.metrics if key.count("/") == 2]
    assert sum(ending in set(single.metric) for ending in endings) == len(single)

    gaps = mlflow.load_table("gaps.json", [ran.printed("Run")])
    assert gaps.value.tolist() == pytest.approx(ran.gaps.value.tolist(), nan_ok=True)
    black = one(gaps, attribute="race", group="Black", metric="demographic_parity_diff")
    assert black.subject == "Black against White (race): demographic_parity_diff"
    assert logged.metrics["race/black/demographic_parity_diff"] == pytest.approx(black.value)


def test_a_small_audit_keeps_the_keys_of_its_intersections(cli, client):
    ran = cli.audit(TABLE, tracked=True, groups=["group", "sex"])
    metrics = client.get_run(ran.printed("Run")).data.metrics
    cells = [key for key in metrics if key.startswith("group_x_sex") and key.endswith("/accuracy")]
    assert len(cells) == 4


def test_monitoring_leads_with_the_widest_gaps_and_those_in_alarm(cli, client):
    table = people(6000, gap=0.8)
    table["day"] = np.repeat(["2024-01-15", "2024-02-15", "2024-03-15"], 2000)
    table.loc[(table.group == "A") & (table.signal < -0.8), "group"] = "C"  # so A is not outermost
    table.loc[table.index % 250 == 0, ["group", "decision"]] = "few", 1
    config = cli.config(table, data={"period": {"column": "day"}}, groups=["group", "sex"])
    assert cli.write("monitor", config).code == 3
    run = latest(client)

    def history(key):
        points = client.get_metric_history(run.info.run_id, key)
        return [point.value for point in sorted(points, key=lambda point: point.step)]

    large = table[table.group != "few"]
    months = [month for _, month in large.groupby("day")]
    parity = [
        demographic_parity_difference(m.label, m.decision, sensitive_features=m.group)
        for m in months
    ]
    odds = [
        equalized_odds_difference(m.label, m.decision, sensitive_features=m.group) for m in months
    ]
    assert history("_/parity gap") == pytest.approx(parity)
    assert history("_/odds gap") == pytest.approx(odds)
    assert history("_/alarm") == history("_headline/alarm")
    copies = [key for key in run.data.metrics if key.startswith("_/in alarm/")]
    assert 0 < len(copies) <= 12
    for key in copies:
        assert history(key) == history(key.removeprefix("_/in alarm/"))
    assert all(key.startswith("_/in alarm/group/") for key in copies)


def test_the_runs_that_mlflow_run_makes_get_a_name_and_a_description(cli, client, monkeypatch):
    def launched(*words):
        monkeypatch.setenv("MLFLOW_RUN_ID", client.create_run("0").info.run_id)
        cli(*words)
        return name_and_note(client)

    config = cli.config(TABLE, name="named", model={"train": {"features": ["signal"]}})
    name, note = launched("train", config)
    assert (name, "did not audit" in note) == ("named v1, training", True)
    for number in (2, 3):
        name, audit_note = launched("audit", config)
        assert name == f"named v{number}"
    decision = audit_note.splitlines()[0]
    for words, expected in [
        (["compare", "models:/named/2", "models:/named/3"], "named v3 against v2"),
        (["gate", "models:/named/3"], "Gate of named v3"),
        (["report", "models:/named/3"], "Report of named v3"),
    ]:
        name, note = launched(*words)
        assert (name, note.splitlines()[0]) == (expected, decision)
    for command in ("run", "monitor", "train", "gate", "report"):
        name, note = launched(command, "nowhere")
        assert name == f"faircode-audit {command}"
        assert note.startswith("**The run failed.**")
        assert "nowhere" in note


def test_the_run_that_the_evaluator_makes_gets_them_too(cli, client):
    def evaluate(**config):
        mlflow.models.evaluate(
            data=TABLE,
            targets="label",
            predictions="decision",
            model_type="classifier",
            evaluators=["faircode"],
            evaluator_config={"faircode": ASKED | config},
        )

    evaluate(name="loans")
    name, note = name_and_note(client)
    assert (name, "Fails" in note) == ("loans", True)
    for mistake in ({"baseline": "nowhere"}, {"groups": ["nowhere"]}):
        with pytest.raises(InputError):
            evaluate(**mistake)
        name, note = name_and_note(client)
        assert (name, "audit failed" in note) == ("faircode-audit run", True)
        assert "nowhere" in note


@pytest.mark.parametrize("chosen", [None, "bold-plan-2"])
def test_a_second_try_in_a_callers_run_leaves_no_trace_of_the_first(cli, client, chosen):
    def call(**options):
        arrays = TABLE.label, TABLE.decision, TABLE.group
        log_audit(*arrays, name="loans", favourable="positive", **options)

    with mlflow.start_run(run_name=chosen):
        with pytest.raises(InputError):
            call(baseline="nowhere")
        call()
    name, note = name_and_note(client)
    assert name == (chosen or "loans")
    assert "nowhere" not in str(latest(client).data.tags)
    assert "Fails" in note


def test_a_run_links_to_its_baselines_run_while_there_is_one(cli, client):
    old = cli.audit(TABLE, tracked=True)
    link = f"(/#/experiments/0/runs/{old.printed('Run')})"
    new = cli.audit(TABLE, "--baseline", old.folder, tracked=True)
    assert cli.write("report", new.printed("Run")).code == 0
    _, note = name_and_note(client)
    assert (link in note, "artifacts/report.pdf" in note) == (True, True)
    client.delete_run(old.printed("Run"))
    assert cli.audit(TABLE, "--baseline", old.folder, tracked=True).code == 0
    assert link not in name_and_note(client)[1]


def test_mlflows_own_names_are_known(client):
    assert all(is_made_up(client.create_run("0").info.run_name) for _ in range(20))


def test_an_audit_of_a_registered_version_leaves_no_tag_above_the_decision(cli, client):
    config = cli.config(TABLE, name="listed", model={"train": {"features": ["signal"]}})
    cli("train", config)
    uri = cli("train", config).printed("Model")
    ran = cli.audit(TABLE, "--model", uri, tracked=True)
    version = client.get_model_version("listed", "2")
    assert version.tags["faircode.decision"] == ran.record["gate"]["decision"]
    assert "faircode.last_attempt" not in version.tags
    assert client.get_registered_model("listed").tags == {}


def test_the_decision_is_rewritten_where_it_stands():
    first = with_decision("Ours.", "pass at cutoff 0.2")
    assert first == "Passes at cutoff 0.2 (fairness decision)\n\nOurs."
    moved = "Passes on Fridays.\nPasses with limits (fairness decision), says Kim"
    assert with_decision(moved, "fail") == "Passes on Fridays.\nFails (fairness decision), says Kim"
    full = "Fails (fairness decision)".ljust(5000, ".")
    assert with_decision(full, "undecided") == full.removeprefix("Fails (fairness decision)")
