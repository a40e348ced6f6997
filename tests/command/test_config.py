import pytest
import yaml

from pipeline.config.loading import load_config
from tests.support import people

TABLE = people(200)
TRAIN = {"features": ["signal"]}


@pytest.mark.parametrize(
    ("settings", "phrases"),
    [
        ({"favorable": "positive"}, ["favorable is not a setting", "'favourable'"]),
        ({"groups": {"group": {"refrence": "A"}}}, ["groups.group.refrence", "'reference'"]),
        ({"groups": {"gruop": {}}}, ["no column 'gruop'", "Did you mean 'group'"]),
        ({"groups": {"group": {"reference": "C"}}}, ["no group 'C'", "'A', 'B'"]),
        ({"groups": {"years": {}}}, ["groups.years looks continuous", "`bins`"]),
        ({"groups": {"years": {"bins": [9, 3]}}}, ["rising numbers"]),
        ({"groups": {"town": {"bins": [9]}}}, ["'town'", "row 2", "not a number"]),
        ({"favourable": None}, ["favourable is required", "good for the person"]),
        ({"label": "label"}, ["label is 'label'", "{column: ...}"]),
        ({"label": {"column": "town", "positive": "Nice"}}, ["'Köln'", "`label.negative`"]),
        ({"label": {"column": "label", "positive": 0}}, ["model.prediction.positive"]),
        ({"label": {"column": ""}}, ["label.column is blank"]),
        ({"data": {"path": "~nobody-here/" + "x" * 300}}, []),
        ({"model": {}}, ["exactly one of"]),
        ({"model": {"train": {"family": "random_forrest"}}}, ["Did you mean 'random_forest'"]),
        ({"model": {"train": {"features": ["label"]}}}, ["lists the label"]),
        ({"model": {"train": TRAIN | {"mitigation": {}}}}, ["top level"]),
        ({"model": {"train": TRAIN | {"params": {"max_itr": 3}}}}, ["'max_iter'"]),
        ({"model": {"train": TRAIN | {"estimator": "os.system"}}}, ["not a scikit-learn"]),
        ({"model": {"train": TRAIN}, "label": None}, ["needs a `label`"]),
        ({"audit": {"confidence": 95}}, ["confidence is 95"]),
        ({"data": {"keep": {"town": ["Nicee"]}}}, ["data.keep.town", "'Nice'"]),
        ({"data": {"path": "nowhere.csv"}}, ["no data at", "nowhere.csv"]),
        ({"data": {"sha256": "a" * 64}}, ["does not match data.sha256"]),
        ({"gate": {"metrics": ["equalised_odds"]}}, ["'equalized_odds_diff'"]),
        (
            {"gate": {"waive": [{"attribute": "group", "group": "Z", "reason": "x"}]}},
            ["no group 'Z'"],
        ),
    ],
)
def test_a_bad_setting_names_the_cause_and_the_fix(cli, settings, phrases):
    ran = cli.audit(TABLE, **settings)
    assert ran.refused(*phrases), ran.err
    assert not ran.folder.exists()


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("name: a\nname: b", "line 2 is not valid YAML: 'name' is set twice"),
        ("name: [", "not valid YAML"),
        ("", "must hold settings"),
        ("a: " + "[" * 5000, "20 levels"),
        (LAUGHS, "100,000 values"),
        ("a: &a [*a]", "100,000 values"),
        ("#" * 1_000_001, "1,000,000 bytes"),
        ("name: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
    ids=range(8),
)
def test_a_broken_or_oversized_file_is_refused(cli, text, phrase):
    (cli.folder / "bad.yaml").write_text(text)
    assert cli("run", "bad.yaml", "--no-tracking").refused(phrase)


def test_values_mean_what_was_typed(cli):
    table = TABLE.assign(
        group=TABLE.group.map({"A": "01", "B": "NO"}), label=TABLE.label.map({1: "yes", 0: "no"})
    )
    table.to_csv("t.csv", index=False)
    (cli.folder / "c.yaml").write_text(
        "name: 2024\ndata: {path: t.csv}\nlabel: {column: label, positive: [yes]}\n"
        "favourable: Positive\ngroups:\n  group: {reference: NO}\n  sex:\n"
        "model: {prediction: {column: decision}}",
        encoding="utf-16",
    )
    gaps = cli.write("audit", "c.yaml", "--no-tracking").gaps
    assert (gaps.group[0], gaps.reference[0]) == ("01", "NO")


def test_set_inside_a_short_form_keeps_what_that_says(cli):
    changes = ["groups.group.reference=B", "names.sex.groups={Male: Men}", "data.period.by=year"]
    short = {"groups": ["group", "sex"], "names": {"sex": "gender"}, "data": {"period": "day"}}
    config = load_config(cli.config("table.csv", **short), changes=changes)
    assert (list(config.groups), config.groups["group"].reference) == (["group", "sex"], "B")
    assert (config.names["sex"].name, config.data.period.column) == ("gender", "day")
    assert cli.audit("table.csv", "--set", "name.first=a").refused("no settings inside it")


def test_set_overrides_a_setting_and_is_in_the_command_to_reproduce(cli):
    record = cli.audit(TABLE, "--set", "audit.tolerance=0.05").record
    assert record["settings"]["audit"]["tolerance"] == 0.05
    assert record["provenance"]["command"].endswith("--set audit.tolerance=0.05")


def test_init_leaves_what_it_cannot_know(cli):
    TABLE.rename(columns={"years": "age"}).to_csv("my people.csv", index=False, sep=";")
    assert cli("init", "my people.csv").code == 0
    text = (cli.folder / "audit.yaml").read_text()
    assert yaml.safe_load(text)["favourable"] is None
    assert len(text.splitlines()) < 40
    assert cli("audit", "audit.yaml", "--no-tracking").refused("favourable is required")
    ran = cli.write("audit", "audit.yaml", "--no-tracking", "--set", "favourable=positive")
    assert set(ran.gaps.attribute) == {"sex", "age", "sex × age"}
    assert cli("init", "my people.csv").refused("was not written")
    assert (cli.folder / "audit.yaml").read_text() == text


def test_locations_are_recorded_without_their_folders(cli):
    TABLE.to_csv("t.csv")
    changes = ["--set", f"data={{path: {cli.folder}/t.csv}}", "--set", "report.owner=https://a/?b"]
    record = cli.audit(TABLE, *changes, audit=None).record
    assert str(cli.folder) not in str(record)
    assert "report.owner=https://a/?b" in record["provenance"]["command"]
