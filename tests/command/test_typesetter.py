"""The second process, which lays out PDFs."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import psutil
import pytest
from pypdf import PdfReader

from faircode.errors import InputError
from pipeline.report.render import plain_pdf
from pipeline.report.typesetter import typesetter

HOLDS_ONE = """
import sys
from pipeline.report.render import plain_pdf
plain_pdf("<title>T</title>One")
print("ready", flush=True)
sys.stdin.read()
"""


def printed(text):
    pdf = plain_pdf(f"<html lang=en><title>T</title>{text}")
    return PdfReader(BytesIO(pdf)).pages[0].extract_text()


def presses():
    children = psutil.Process().children()
    return [child for child in children if "press.py" in " ".join(child.cmdline())]


def test_threads_share_one_process_and_each_gets_its_own_pdf():
    texts = [f"Page {number}" for number in range(6)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(printed, texts)) == texts
    assert len(presses()) == 1


def test_a_process_that_dies_is_named_and_replaced():
    with typesetter() as setter:
        setter.lay_out("One", "pdf/ua-1")
        presses()[0].kill()
        with pytest.raises(InputError, match="lays out the PDF ended with code -9"):
            setter.write()
    assert printed("Two") == "Two"


def test_an_interrupted_page_never_answers_for_the_next(monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("pickle.load", interrupted)
        with pytest.raises(KeyboardInterrupt):
            printed("One")
    assert printed("Two") == "Two"


def test_a_page_fetches_no_file(tmp_path):
    (file := tmp_path / "style.css").write_text("body { color: red }")
    with pytest.raises(InputError, match="rendering fetches none"):
        printed(f'<link rel=stylesheet href="{file.as_uri()}">')
    assert printed("Two") == "Two"


@pytest.mark.parametrize("is_killed", [False, True])
def test_it_ends_with_its_parent_and_ignores_the_working_folder(tmp_path, is_killed):
    (tmp_path / "weasyprint.py").write_text("raise SystemExit(1)")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDS_ONE], cwd=tmp_path, **pipes) as parent:
        assert parent.stdout.readline() == b"ready\n"
        [press] = psutil.Process(parent.pid).children()
        if is_killed:
            os.kill(parent.pid, signal.SIGKILL)
    _, alive = psutil.wait_procs([press], timeout=5)
    assert all(own.status() == psutil.STATUS_ZOMBIE for own in alive)
