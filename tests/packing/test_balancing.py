from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recordsmith.packing.splitting.balancing import assign_groups


def ranks(count, seed=0):
    return np.random.default_rng(seed).integers(0, 2**63, count)


def table(owners, labels):
    counts = np.zeros((owners.max() + 1, labels.max() + 1), int)
    np.add.at(counts, (owners, labels), 1)
    return counts


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 9)), max_size=60),
    st.lists(st.integers(1, 50), min_size=2, max_size=4),
)
def test_no_group_is_parted_and_no_part_is_empty(rows, weights):
    labels, groups = np.array([*rows, *((0, n) for n in range(len(weights)))]).T
    owners = assign_groups(labels, groups, ranks(len(labels)), weights)
    assert len(set(zip(groups, owners, strict=True))) == len(set(groups))
    assert set(owners) == set(range(len(weights)))


@pytest.mark.parametrize("classes", [1, 2, 7, 300])
def test_folds_of_single_images_differ_by_one_at_most(classes):
    labels = np.random.default_rng(classes).integers(0, classes, 1003)
    counts = table(assign_groups(labels, np.arange(1003), ranks(1003), [1] * 5), labels)
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


def test_a_rare_class_in_mixed_groups_gets_its_share():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), random.geometric(0.06, 300))
    labels = (random.random(len(groups)) < 0.02).astype(int)
    counts = table(assign_groups(labels, groups, ranks(len(groups)), [70, 15, 15]), labels)
    assert np.abs(counts - np.outer([0.7, 0.15, 0.15], np.bincount(labels))).max() <= 2


@pytest.mark.parametrize("seed", range(8))
def test_a_few_large_groups_come_about_as_near_as_any_choice_does(seed):
    sizes = np.random.default_rng(seed).integers(5, 200, 10)
    groups, wanted = np.repeat(np.arange(10), sizes), sizes.sum() / 5
    best = np.abs(np.array([*product([0, 1], repeat=10)]) @ sizes - wanted).min()
    owners = assign_groups(groups * 0, groups, ranks(len(groups), seed), [4, 1])
    assert abs(owners.sum() - wanted) <= max(best, 0.05 * wanted)


def test_leaving_a_few_images_out_moves_few_others():
    numbers, rank = np.arange(1000), ranks(1000)
    labels, groups, kept = numbers // 200, numbers // 2, numbers % 50 != 0
    before = assign_groups(labels, groups, rank, [70, 15, 15])
    after = assign_groups(labels[kept], groups[kept], rank[kept], [70, 15, 15])
    assert (before[kept] != after).mean() < 0.06
