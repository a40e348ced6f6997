"""Versions whose audits are made once and then entered as often as tests need."""

import json
import re
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import mlflow
import pandas as pd

from pipeline.record.migration import parse_record
from pipeline.tracking import entries, versions
from pipeline.tracking.artifacts import log_files
from pipeline.tracking.audits import log_entries
from pipeline.tracking.session import Run
from tests.support import people

TODAY = datetime.now(UTC).date()
SOON = str(TODAY + timedelta(days=90))
ACCEPT = ("--accept", "A better model is due", "--until", SOON)
WITH_A = {"group": {"reference": "A"}}
_MADE = {}


def record_of(cli, rows=8000, seed=0, gap=0.0, *, broken=False, **settings):
    """An audit.json. By default the model is fair, and passes."""
    key = json.dumps([rows, seed, gap, broken, settings], sort_keys=True)
    if key not in _MADE:
        table = people(rows, seed, gap)
        ran = cli.audit(
            table.assign(decision=1) if broken else table, **{"groups": WITH_A} | settings
        )
        assert ran.code == 0, ran.err
        _MADE[key] = (ran.folder / "audit.json").read_bytes()
    return _MADE[key]


class Version:
    """A new version of the test's own model, or of the one that is named."""

    def __init__(self, cli, name=None):
        self.cli, self.client = cli, mlflow.MlflowClient()
        self.name = name or "bank.risk." + sha256(str(cli.folder).encode()).hexdigest()[:8]
        try:
            self.client.get_registered_model(self.name)
        except mlflow.MlflowException:
            self.client.create_registered_model(self.name)
        run_id = self.new_run().id
        created = self.client.create_model_version(self.name, f"runs:/{run_id}/model", run_id)
        self.number = str(created.version)
        self.key, self.uri = (self.name, self.number), f"models:/{self.name}/{self.number}"

    def new_run(self):
        return Run(self.client, self.client.create_run("0").info.run_id, "0")

    def audited(self, content=None, *, replace=False, **design):
        content = content or record_of(self.cli, **design)
        run, record = self.new_run(), parse_record(content, "")
        log_files(run, {"audit.json": content})
        log_entries(run, tags=entries.tags(record))
        retired = versions.audits_so_far(self.client, self.key) if replace else ()
        versions.mark_version(run, self.key, record, retired=retired)
        self.audit_run = run.id
        return self

    def approve(self, *words, by="Ana"):
        return self.cli("approve", self.uri, "--by", by, *words)

    def gate(self, *words):
        return self.cli("gate", self.uri, *words)

    @property
    def now(self):
        return self.client.get_model_version(*self.key)

    @property
    def tags(self):
        return {key.replace(".", "_"): value for key, value in self.now.tags.items()}

    @property
    def entries(self):
        is_entry = re.compile("faircode_approval_[0-9a-f]{32}").fullmatch
        return {key[-32:]: json.loads(value) for key, value in self.tags.items() if is_entry(key)}

    @property
    def aliases(self):
        aliases = self.client.get_registered_model(self.name).aliases
        return {alias: str(number) for alias, number in aliases.items()}

    @property
    def status(self):
        """Its row of status.csv."""
        from pipeline.tracking.inventory import registry_status

        table = registry_status().table()
        [row] = table[(table.model == self.name) & (table.version == int(self.number))].to_dict(
            "records"
        )
        return {key: None if pd.isna(value) else value for key, value in row.items()}


def flat(text):
    return " ".join(text.split())


def on_day(monkeypatch, day):
    """Lets the commands run on another day."""

    class Then(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.fromisoformat(f"{day}T12:00:00+00:00")

    for module in ("workflow.judging", "workflow.following", "tracking.inventory"):
        monkeypatch.setattr(f"pipeline.{module}.datetime", Then)
