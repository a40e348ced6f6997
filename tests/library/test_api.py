import doctest
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from inspect import signature

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix

import faircode
from faircode import InputError
from tests.support import PROJECT, findings, people

TABLE = people(400, gap=0.8)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series])
def test_every_kind_of_column_is_counted_as_scikit_learn_counts_it(kind):
    y, p, group = (kind(TABLE[name].tolist()) for name in ("label", "decision", "group"))
    [found] = faircode.audit(y, p, groups={"group": group}).counts.attributes
    for name, rows in TABLE.groupby("group"):
        c = found.groups[name]
        assert [c.tn, c.fp, c.fn, c.tp] == list(confusion_matrix(rows.label, rows.decision).flat)


@pytest.mark.parametrize(
    "engine", [pl.from_pandas, lambda t: pl.from_pandas(t).lazy(), duckdb.from_df]
)
def test_every_engine_gives_the_same_result(engine):
    table = TABLE.assign(
        person=[f"p{n // 3}" if n % 7 else None for n in range(400)],
        weight=TABLE.years + 0.5,
        group=TABLE.group.where(TABLE.index > 9),
        label=TABLE.label.where(TABLE.index % 11 > 0),
    )
    options = {"score": "score", "threshold": 0.5, "weight": "weight", "person": "person"}
    options["bins"] = {"years": [10, 20]}
    results = [
        faircode.audit("label", None, ["group", "years"], data=d, **options)
        for d in (table, engine(table))
    ]
    assert results[0].results == results[1].results
    assert results[0].scores == results[1].scores


def test_the_four_gaps():
    y, p = [1, 1, 0, 0, 1, 1, 0, 0, 1], [1, 0, 1, 1, 1, 1, 0, 1, 0]
    assert faircode.accuracy_equality_and_equalized_odds(y, p, list("aaaabbbbc"), "a", "b") == {
        "accuracy_equality_gap": -0.5,
        "true_positive_rate_gap": -0.5,
        "false_positive_rate_gap": 0.5,
        "equalized_odds_gap": -0.5,
    }


def test_bins_put_an_edge_in_the_upper_bin():
    result = faircode.audit(
        None,
        [1] * 6,
        {"age": [24.9, 25, 44, 45, None, "?"]},
        bins={"age": [25, 45]},
        unknown={"age": "?"},
    )
    sizes = {name: counts.rows for name, counts in result.counts.attributes[0].groups.items()}
    assert sizes == {"<25": 1, "25 to <45": 2, "45+": 1, "(unknown)": 2}


def test_intersections_are_pairs_unless_asked():
    def names(**options):
        result = faircode.audit(
            "label", "decision", ["group", "sex", "town"], data=TABLE, **options
        )
        return [attribute.name for attribute in result.counts.attributes[3:]]

    assert names() == ["group × sex", "group × town", "sex × town"]
    assert names(intersections=3)[-1] == "group × sex × town"
    assert names(intersections=1) == []


def test_an_intersection_past_the_limit_is_reported_as_not_audited():
    codes = np.arange(4000)
    result = faircode.audit(None, codes % 2, {"a": codes % 40, "b": codes // 100})
    assert "a × b has more than 1,000" in findings(result, "not_compared")[0].message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"groups": {"g": TABLE.signal.round(1)}}, "continuous.*`bins`"),
        ({"groups": {"g": [f"id{n}" for n in range(400)]}}, "like an ID"),
        ({"groups": TABLE.group.tolist()}, "name each attribute"),
        ({"reference": {"grup": "A"}}, "Did you mean 'group'"),
        ({"reference": {"group": "Z"}}, "Use one of: 'A', 'B'"),
        ({"y_pred": [1, 0]}, "differ in length"),
        ({"y_pred": [None, *TABLE.decision[1:]]}, "blank in 1 of the rows"),
        ({"y_pred": TABLE.score}, "y_pred holds"),
        ({"tolerance": 10}, "such as 0.10"),
        ({"y_true": [], "y_pred": [], "groups": {"g": []}}, "no rows"),
    ],
)
def test_bad_arguments_are_explained(change, message):
    arguments = {"y_true": TABLE.label, "y_pred": TABLE.decision, "groups": TABLE[["group"]]}
    with pytest.raises(InputError, match=message):
        faircode.audit(**arguments | change)


def test_it_prints_plainly_in_a_terminal_and_a_notebook():
    names = TABLE.group.map({"A": "<img src=x>", "B": "\x1b[31mB"})
    result = faircode.audit(TABLE.label, TABLE.decision, {"g": names})
    assert str(result).startswith(result.gate().summary)
    assert "equalized_odds_diff" in str(result)
    assert "\x1b" not in str(result)
    assert "&lt;img src=x&gt;" in result._repr_html_()
    assert "<img" not in result._repr_html_()


def test_it_imports_without_mlflow():
    heavy = "{'mlflow', 'pipeline', 'jinja2', 'weasyprint', 'matplotlib', 'sklearn'}"
    code = f"import sys, faircode; print({heavy} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT, text=True) == "set()\n"
    )


def test_a_misspelt_argument_is_named():
    with pytest.raises(
        TypeError, match=r"audit\(\) got an unexpected keyword argument 'tolerence'"
    ):
        faircode.audit([1], [1], {"g": ["a"]}, tolerence=0.1)
    with pytest.raises(TypeError, match="Did you mean 'tolerance'"):
        faircode.audit_counts({"a": faircode.Confusion(tp=1)}, tolerence=0.1)


def test_the_docstring_covers_every_argument_and_its_example_runs():
    assert all(name in faircode.audit.__doc__ for name in signature(faircode.audit).parameters)
    assert doctest.testmod(faircode.api) == (0, 1)


def test_what_is_imported_is_declared_and_what_is_declared_is_imported():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    files = [*PROJECT.glob("faircode/**/*.py"), *PROJECT.glob("pipeline/**/*.py")]
    statement = re.compile(r"(?m)^ *(?:from (\w+)[\w.]* import |import (\w+)[\w. ]*(?:#|$))")
    modules = {a or b for file in files for a, b in statement.findall(file.read_text())}
    modules -= {*sys.stdlib_module_names, "faircode", "pipeline"}
    modules -= {"pyspark", "deltalake", "pyiceberg", "psycopg", "py4j"}  # of the extras
    modules -= {"lightgbm", "xgboost"}  # imported only for a model that was made with them
    providers = packages_distributions()
    used = {
        m: {name.lower().replace("_", "-") for name in providers[m]} & declared for m in modules
    }
    assert [module for module in used if not used[module]] == []
    assert set().union(*used.values()) == declared - {"pyarrow-hotfix"}  # which Ibis imports


def test_an_intersection_is_held_against_the_cell_of_the_chosen_references():
    groups = {"group": TABLE.group, "town": TABLE.town.where(TABLE.index % 2 == 0, "Nice")}
    result = faircode.audit(
        TABLE.label, TABLE.decision, groups, reference={"group": "B", "town": "Köln"}
    )
    assert set(result.gaps.query("attribute == 'group × town'").reference) == {"B × Köln"}


def test_many_text_attributes_count_alike_on_an_engine():
    random = np.random.default_rng(0)
    names = {
        f"a{n}": random.choice(["x", " X", "y", None, *map(str, range(2 * n))], 2000)
        for n in range(10)
    }
    table = people(2000).assign(**names, person=lambda t: t.index // 2)
    found, expected = (
        faircode.audit("label", "decision", [*names], data=data, intersections=1, person="person")
        for data in (duckdb.from_df(table), table)
    )
    assert found == expected
