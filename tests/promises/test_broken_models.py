"""A broken model does not pass. A sound, fair one does."""

from typing import get_args

import numpy as np
import pytest

from faircode.spec import TaskName
from tests.promises.subjects import TASKS


def test_every_task_is_a_subject():
    assert {subject.options.get("task", "binary") for subject in TASKS} == set(get_args(TaskName))


def test_a_sound_and_fair_model_passes(subject, ask):
    answer = ask(subject.table())
    assert (answer.refusal, answer.passes) == (None, subject.can_pass), answer.findings


def test_an_inverted_model_does_not_pass(subject, ask):
    answer = ask(subject.table(lambda merit, is_b, random: -merit))
    assert not answer.passes
    assert any("worse than chance" in message for _, message in answer.findings)


def test_a_constant_model_does_not_pass(subject, ask):
    answer = ask(subject.table(lambda merit, is_b, random: np.full(len(merit), -1.0)))
    assert not answer.passes
    assert any("parity between groups means nothing" in message for _, message in answer.findings)


def test_a_model_on_another_scale_does_not_pass(subject, ask):
    if subject.is_shortlist:
        pytest.skip("only the order of its scores counts")
    table = subject.table()
    answer = ask(table.assign(decision=subject.other_scale(table.decision)))
    assert not answer.passes
    assert answer.refusal or "other_scale" in dict(answer.findings)


def test_a_model_that_is_useless_for_one_group_does_not_pass(subject, ask):
    """The model is so weak that no error rate of that group is ten points from the other's."""

    def shuffled_in_b(merit, is_b, random):
        return np.where(is_b, random.permutation(merit), merit)

    answer = ask(subject.table(shuffled_in_b, noise=3.5))
    assert not answer.passes
    assert any("Brook" in message for _, message in answer.findings)
