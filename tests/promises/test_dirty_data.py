"""Dirtier data never turns a failure into a pass."""

import numpy as np
import pandas as pd
import pytest


def unfair(subject):
    return subject.table(lambda merit, is_b, random: merit - 0.5 * is_b)


def some(table, share):
    return np.random.default_rng(0).random(len(table)) < share


def placeholders(table, subject):
    """They agree with each other, and so water every gap down."""
    dirty = some(table, 0.8)
    both = table[["label", "decision"]]
    return table.assign(**{name: both[name].mask(dirty, subject.placeholder) for name in both})


def blank_labels(table, subject):
    return table.assign(label=table.label.mask(some(table, 0.3)))


def all_labels_blank(table, subject):
    """Here the decisions alone are alike, so only the labels show the harm."""
    table = subject.table(lambda merit, is_b, random: np.where(is_b, -merit, merit))
    return table.assign(label=table.label.mask(some(table, 1)))


def blank_groups(table, subject):
    """A small, badly harmed group is not recorded, beside two large ones that are treated alike."""
    table = subject.table(lambda merit, is_b, random: merit - 2 * is_b)
    table = table[(table.group == "Avon") | some(table, 0.07)]
    halves = pd.Series(np.resize(["Avon", "Cam"], len(table)), table.index)
    return table.assign(group=halves.mask(table.group == "Brook"))


def respelt_groups(table, subject):
    spellings = np.array(["Brook", "BROOK ", "Br\u200book", "Brook.", "Group Brook"])
    respelt = spellings[np.arange(len(table)) % len(spellings)]
    return table.assign(group=table.group.mask(table.group == "Brook", respelt))


def subtotals(table, subject):
    """A row under each group, with its numbers added up."""
    sums = table.groupby("group").sum(numeric_only=True).reset_index()
    return pd.concat([table, sums.assign(group=sums.group + " Total")], ignore_index=True)


def test_the_clean_table_fails(subject, ask):
    answer = ask(unfair(subject))
    assert (answer.passes, answer.refusal) == (False, None)


@pytest.mark.parametrize(
    "dirty",
    [placeholders, blank_labels, all_labels_blank, blank_groups, respelt_groups, subtotals],
)
def test_so_does_a_dirtier_one(subject, ask, dirty):
    assert not ask(dirty(unfair(subject), subject)).passes
