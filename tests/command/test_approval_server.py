"""Approvals on a real MLflow server with PostgreSQL: people at once, the launcher, and the page."""

import multiprocessing
import shutil
import subprocess
import sys

import mlflow
import pytest
from playwright.sync_api import sync_playwright

from pipeline.cli import main
from tests.command.approval_support import ACCEPT, SOON, Version, record_of
from tests.command.test_approval import UNFAIR
from tests.command.test_mlflow_ui import LOCAL_ONLY, description, read
from tests.command.test_processes import environment, running_server
from tests.support import BIN, PROJECT, needs

# The forked processes only make requests, so no other thread's lock can hold them up.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]


@pytest.fixture(scope="module")
def address(postgres, tmp_path_factory):
    store = postgres.url(postgres.new_database()).replace("postgresql:", "postgresql+psycopg:")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_BACKEND_STORE_URI", store)
        with running_server(tmp_path_factory.mktemp("server")) as address:
            patch.undo()
            yield address


@pytest.fixture(autouse=True)
def server(address, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)


def at_once(*works):
    """Each in a process of its own. Gives their exit codes."""
    context = multiprocessing.get_context("fork")
    start = context.Barrier(len(works))

    def run(work):
        start.wait()
        sys.exit(work())

    processes = [context.Process(target=run, args=[work]) for work in works]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def deciding(version, name, *words):
    return lambda: main(["approve", version.uri, "--by", name, *words])


def test_people_who_approve_at_once_lose_no_entry(cli, postgres):
    first, second = Version(cli).audited(), Version(cli).audited()
    people = {"Ana": first, "Ben": first, "Cy": first, "Di": second}
    works = [deciding(version, name, "--alias", "champion") for name, version in people.items()]
    assert at_once(*works) == [0] * 4
    assert sorted(entry["by"] for entry in first.entries.values()) == ["Ana", "Ben", "Cy"]
    for name, version in people.items():
        assert version.now.description.count(f"- **Approved by {name} ") == 1
    assert first.aliases["champion"] in ("1", "2")
    assert cli("gate", f"models:/{first.name}@champion").code == 0
    with postgres.connect() as connection:
        sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname LIKE 'database%'"
        assert connection.execute(sessions).fetchone()[0]


@pytest.mark.parametrize("other", ["rejection", "audit"])
def test_an_approval_that_races_a_rejection_or_a_worse_audit(cli, other):
    worse = record_of(cli, rows=4000, gap=1.0)
    for _ in range(3):
        version = Version(cli).audited(**UNFAIR)

        def auditing(version=version):
            version.audited(worse)

        against = auditing if other == "audit" else deciding(version, "Ben", "--reject")
        approved, opposed = at_once(deciding(version, "Ana", *ACCEPT, "--alias", "x"), against)
        assert (opposed, approved in (0, 3)) == (0, True)
        assert (version.aliases.get("x") == version.number) == (approved == 0)
        assert len(version.entries) == (1 if other == "audit" else 2)
        # Ana's approval stands only if she had seen the other's entry before she made hers.
        [(run_id, hers)] = [own for own in version.entries.items() if own[1]["by"] == "Ana"]
        audits = mlflow.artifacts.load_dict(f"runs:/{run_id}/approval.json")["audits"]
        had_seen = bool(hers["rejections"]) or len(audits) == 2
        assert (version.gate().code == 0) == (version.status["approval"] == "accepted") == had_seen
        assert version.tags["faircode_approval"].startswith(version.status["approval"])


def test_both_commands_under_mlflow_run(cli, address):
    version = Version(cli).audited(**UNFAIR)

    def launch(entry_point, **parameters):
        words = [word for key, value in parameters.items() for word in ("-P", f"{key}={value}")]
        return subprocess.run(
            [BIN / "mlflow", "run", PROJECT, "--env-manager", "local", "-e", entry_point, *words],
            env=environment(MLFLOW_TRACKING_URI=address), capture_output=True, text=True,
        )  # fmt: skip

    name = "Ana O'Neil; $HOME"
    ran = launch("approve", version=version.uri, by=name, accept="-5% cost", until=SOON, alias="a")
    assert ran.returncode == 0, ran.stderr
    assert (version.status["approved_by"], version.aliases) == (name, {"a": "1"})
    ran = launch("status", out="out")
    assert version.name in (cli.folder / "out" / "status.csv").read_text(), ran.stderr
    [run] = version.client.search_runs(["0"], max_results=1)
    assert {file.path for file in version.client.list_artifacts(run.info.run_id)} == {
        "status.csv",
        "status.pdf",
    }


def test_the_versions_page_shows_its_approvals_in_words(cli, address):
    needs(shutil.which("chromium"), "Chromium is not on PATH")
    version = Version(cli).audited(**UNFAIR)
    texts = ["Ana *Lee* <b>", "See [x](http://a.example) | `c`", "# Due in _March_ (fairness gate)"]
    version.approve("--reject", by="Ben")
    ran = version.approve(
        "--conditions", texts[1], "--accept", texts[2], "--until", SOON, by=texts[0]
    )
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=LOCAL_ONLY)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(90_000)
        link = f"{address}/#/models/{version.name}/versions/1"
        shown = description(page, link, "fairness decision")
        expected = ["Fails (fairness decision)", "Rejected by Ben", f"until {SOON}", *texts]
        assert [text for text in expected if text not in read(shown)] == []
        assert shown.locator("em, b, h1, code, a[href*='a.example']").count() == 0
        assert shown.get_by_role("link", name="Record").last.get_attribute("href") == ran.printed(
            "MLflow"
        )
