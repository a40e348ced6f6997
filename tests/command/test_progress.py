"""What a command prints on standard error while it works."""

import logging
import time

import pytest

from pipeline.cli import progress

log = logging.getLogger("pipeline.a_step")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "LONGEST_SILENCE", 0.05)


def printed_when(capsys, lines):
    """Waits for so many lines on standard error."""
    printed, deadline = "", time.monotonic() + 10
    while printed.count("\n") < lines and time.monotonic() < deadline:
        time.sleep(0.01)
        captured = capsys.readouterr()
        assert not captured.out
        printed += captured.err
    return printed.splitlines()


def test_a_short_command_prints_only_its_main_steps(capsys):
    with progress.shown():
        log.info("Reading loans.csv")
        log.debug("Comparing the groups")
    assert capsys.readouterr() == ("", "Reading loans.csv\n")


def test_a_long_step_is_named_again_and_again_without_its_secrets(capsys, impatient):
    with progress.shown():
        log.debug("Opening postgresql://me:SECRET@localhost/loans")
        log.warning("A warning is no step")
        *_, earlier, later = printed_when(capsys, lines=5)
    for line in (earlier, later):
        assert line.startswith("Still working after ")
        assert "Opening postgresql://" in line
        assert "SECRET" not in line


def test_nothing_is_printed_after_the_command(capsys, impatient):
    with progress.shown():
        pass
    capsys.readouterr()
    time.sleep(0.15)
    log.info("Late")
    assert capsys.readouterr() == ("", "")
