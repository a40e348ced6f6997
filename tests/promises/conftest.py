from functools import partial

import pytest

from tests.promises.interfaces import command, evaluator, library
from tests.promises.subjects import ANALYSES, TASKS
from tests.support import write_no_report


def pytest_generate_tests(metafunc):
    """A check that takes `ask` runs on every subject.

    Tasks go through every interface. An analysis goes through one, as all share its code. The
    library publishes nothing, so checks that are marked `published` leave it out.
    """
    if "ask" not in metafunc.fixturenames:
        return
    is_published = metafunc.definition.get_closest_marker("published")
    interfaces = [command, evaluator] if is_published else [library, command, evaluator]
    cases = [
        (subject, interface)
        for subject in TASKS
        for interface in interfaces
        if not (subject.is_monitoring and interface is evaluator)  # MLflow gives it no dates
    ]
    cases += [(subject, interfaces[0]) for subject in ANALYSES]
    names = [f"{subject.name}-{interface.__name__}" for subject, interface in cases]
    metafunc.parametrize(("subject", "interface"), cases, ids=names)


@pytest.fixture
def ask(cli, subject, interface, request, monkeypatch):
    """Audits a table as this subject, through this interface."""
    if interface is evaluator:
        request.getfixturevalue("client")
    if interface is not library:  # laying out a PDF would take nine tenths of the time
        write_no_report(monkeypatch)
    return partial(interface, cli, subject)
