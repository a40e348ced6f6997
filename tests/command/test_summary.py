"""The one summary of a decision, as each medium tells it."""

import html
import re
from pathlib import Path

import pytest

from tests.support import people

TABLE = people(6000, gap=0.8).rename(columns={"group": "GRP_CD", "years": "yrs_std"})
TABLE["GRP_CD"] = TABLE.GRP_CD.map({"A": 1, "B": 2})
LONG_NAME = "Native Hawaiian and Other Pacific Islander"
NAMED = {
    "groups": ["GRP_CD", "sex"],
    "controls": ["yrs_std"],
    "slices": ["yrs_std", "town"],
    "names": {
        "GRP_CD": {"name": "origin", "groups": {1: LONG_NAME, 2: "Mainlanders"}},
        "yrs_std": "years at work",
    },
}
HEADINGS = ["Who is worse off", "Why it fails", "What changed since", "What to do next"]


def words(text):
    """Without markup, spaces or punctuation, which each medium has in its own way."""
    return re.sub(r"[\W_]", "", html.unescape(re.sub("<[^>]+>", " ", text)))


def media(cli, client, ran):
    assert cli("gate", ran.folder, "--summary", "summary.md").code in (0, 3)
    page = (ran.folder / "report.html").read_text()
    return {
        "terminal": ran.said.partition("Report: ")[0],
        "pdf": " ".join(ran.pages[:2]),
        "html": re.sub("<[^>]+>", " ", re.search('(?s)id="summary">(.*?)</section>', page)[1]),
        "run": client.get_run(ran.printed("Run")).data.tags["mlflow.note.content"],
        "ci": Path("summary.md").read_text(),
    }


def test_every_medium_tells_the_same_harm_in_the_same_order_and_by_the_users_names(cli, client):
    earlier = cli.audit(TABLE.assign(decision=people(6000).decision), **NAMED)
    ran = cli.audit(TABLE, "--baseline", earlier.folder, pdf=True, tracked=True, **NAMED)

    missed = 1 - TABLE[TABLE.label == 1].groupby("GRP_CD").decision.mean()
    harm = next(
        own for own in ran.record["results"]["harms"] if own["rate"] == "false_negative_rate"
    )
    assert harm["ci_low"] < harm["people"] < harm["ci_high"]
    told = [
        "It must not ship",
        HEADINGS[0],
        LONG_NAME,
        "Wrongly turned down",
        f"{missed[1]:.1%}",
        f"{missed[2]:.1%} for Mainlanders",
        f"{100 * (missed[1] - missed[2]):.1f} points",
        f"about {harm['people']:,} more people",
        f"{harm['ci_low']:,} to {harm['ci_high']:,}",
        *HEADINGS[1:],
    ]
    for medium, text in media(cli, client, ran).items():
        assert re.search(".*".join(map(words, told)), words(text)), medium
        without_links = re.sub(r"\]\(\S+\)|test_every\w+", "", text)
        assert not re.findall(r"\w+_\w+|…|\w=[\w<]", without_links), medium
        assert "At equal years at work" in " ".join(text.split()), medium
    assert all(heading in ran.pages[0] for heading in HEADINGS)
    # The names are for reading. The files keep those of the data.
    assert set(ran.gaps.query("attribute == 'GRP_CD'").group) == {"2"}


def test_a_version_that_now_sees_the_group_says_so_and_carries_the_caveat(cli, client):
    table = people(4000, gap=0.8)

    def version(strategy, *words, **options):
        model = {"train": {"features": ["signal"], "strategy": strategy}, "drivers": False}
        return cli.audit(table, *words, tracked=True, model=model, **options)

    first = version("unawareness")
    second = version("baseline", "--baseline", first.folder, pdf=True)
    assert "unlawful" not in first.said
    for medium, text in media(cli, client, second).items():
        for phrase in ("since version 1 of", "now sees the group: it uses group", "legal advice"):
            assert words(phrase) in words(text), (medium, phrase)
    assert "may be unlawful" in second.pages[0]
    assert re.search("Take legal advice before you sign. Sign-off", " ".join(second.pages[:2]))


def test_an_intersection_is_listed_only_where_it_adds_to_its_attributes(cli):
    table = people(30_000, gap=0.8)
    assert "×" not in cli.audit(table, groups=["group", "sex"]).said.partition("Why it fails")[0]

    table = people(30_000)
    is_hit = (table.group == "B") == (table.sex == "Female")
    table.loc[is_hit & (table.index % 2 == 0), "decision"] = 0
    worse_off = cli.audit(table, groups=["group", "sex"]).said.partition("Why it fails")[0]
    assert "- B × Female (group × sex):" in worse_off


def test_a_favoured_group_does_not_look_like_a_harmed_one(cli):
    def marks(reference):
        ran = cli.audit(people(4000, gap=0.8), pdf=True, groups={"group": {"reference": reference}})
        page = (ran.folder / "report.html").read_text()
        return re.search(r'"Selection rate gap" class="(\w+)">[^<]*&nbsp;([!*]+)<', page).groups()

    assert (marks("B"), marks("A")) == (("flagged", "!!"), ("favoured", "*"))


def test_a_term_is_explained_once_and_a_regression_has_its_unit(cli):
    table = people(4000, gap=0.8)
    table = table.assign(decision=5 + table.signal, label=5 + people(4000).signal)
    ran = cli.audit(
        table, pdf=True, task="regression", favourable="lower", unit="percentage points"
    )
    first_pages = " ".join(ran.pages[:2])
    for term in ("Gap", "Tolerance", "Flagged", "Interval", "Label", "Mean prediction"):
        assert first_pages.count(f"{term}: ") == 1, term
    gap = table.groupby("group").decision.mean().diff().B
    assert f"a gap of {gap:.2f} percentage points" in ran.said


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"names": {"gruop": "origin"}}, "'group'"),
        ({"names": {"label": {"groups": {1: "Yes"}}}}, "names"),
        ({"unit": "dollars"}, "unit"),
    ],
)
def test_a_name_that_could_have_no_effect_is_refused(cli, settings, phrase):
    assert cli.audit(people(), **settings).refused(phrase)
