import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from recordsmith.images.overview import overviews
from recordsmith.similarity import compare, search
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.fingerprint import IS_CUT_OUT, SPECTRUM, fingerprints
from recordsmith.similarity.groups import connected_groups
from recordsmith.similarity.search import look_alikes
from recordsmith.similarity.survivors import keepers
from tests.similarity.pictures import EDITS, painted, pan, photo, prints_of, saved_again
from tests.support import noise

PHOTOS = [photo(seed) for seed in range(8)]


def as_sets(pairs):
    return {frozenset(pair) for pair in pairs.tolist()}


@pytest.mark.parametrize("edit", EDITS)
def test_each_copy_is_paired_with_its_original_and_nothing_else(edit):
    pairs = look_alikes(prints_of([*PHOTOS, *map(EDITS[edit], PHOTOS)]))
    assert as_sets(pairs) == {frozenset((n, n + len(PHOTOS))) for n in range(len(PHOTOS))}


def test_another_subject_before_the_same_background_is_another_picture():
    shots = [painted(PHOTOS[0], (x, 60, x + 14, 85)) for x in (60, 90, 120)]
    assert not len(look_alikes(prints_of(shots)))


def test_a_thing_on_a_plain_ground_is_a_cut_out_and_a_padded_photograph_is_not():
    ImageDraw.Draw(outline := Image.new("L", (200, 150))).ellipse((50, 25, 150, 125), "white")
    things = [Image.composite(image, Image.new("RGB", image.size), outline) for image in PHOTOS]
    prints = prints_of([*things, EDITS["saved again"](things[0]), EDITS["padded"](PHOTOS[0])])
    assert prints[:, IS_CUT_OUT].tolist() == [1] * 9 + [0]
    assert as_sets(look_alikes(prints)) == {frozenset((0, 8))}


def test_circles_of_another_tone_or_size_are_other_pictures():
    def circle(ground, tone, radius):
        ImageDraw.Draw(image := Image.new("L", (128, 128), ground)).circle((64, 64), radius, tone)
        return image

    circles = [circle(*n) for n in ((240, 0, 40), (200, 0, 40), (240, 90, 40), (240, 0, 30))]
    pairs = look_alikes(prints_of([*circles, saved_again(circles[0], 75)]))
    assert as_sets(pairs) == {frozenset((0, 4))}


@pytest.mark.parametrize("count", [0, 1, 3])
def test_pictures_of_one_colour_are_like_nothing(count):
    plain = np.full((count, 64, 64), 90, np.uint8)
    assert look_alikes(fingerprints(plain)).shape == (0, 2)


@pytest.mark.parametrize("shape", [(28, 28, 1), (32, 32, 3), (1, 90, 4), (130, 70, 3), (9, 200, 2)])
def test_overviews_are_those_of_pillow_however_they_are_batched(shape):
    images = noise(0, (40, *shape))
    together = overviews(images)
    for image, overview in zip(images, together, strict=True):
        whole = Image.fromarray(image[..., :3] if shape[2] >= 3 else image[..., 0])
        expected = np.asarray(whole.resize((64, 64), Image.BILINEAR).convert("L"), int)
        assert abs(overview - expected).max() <= 2
        assert np.array_equal(overview, overviews(image[None])[0])


def test_fingerprints_do_not_depend_on_the_batch():
    images = [edit(image).resize((64, 64)) for image in PHOTOS[:5] for edit in EDITS.values()]
    squares = np.array([np.asarray(image.convert("L")) for image in images])
    alone = np.concatenate([fingerprints(square[None]) for square in squares])
    assert np.array_equal(fingerprints(squares), alone)


def test_the_pairs_do_not_depend_on_the_order_of_the_rows():
    prints = prints_of([*pan(0, 40), *pan(1, 20)])
    order = np.random.default_rng(0).permutation(len(prints))
    pairs = look_alikes(prints)
    assert len(pairs) > 50 and as_sets(order[look_alikes(prints[order])]) == as_sets(pairs)


def test_thousands_of_copies_take_few_pairs_and_few_comparisons(monkeypatch):
    compared = []

    def counting(prints, pairs):
        compared.append(len(pairs))
        return compare.are_alike(prints, pairs)

    monkeypatch.setattr(search, "are_alike", counting)
    prints = prints_of(PHOTOS[:2]).repeat(1500, axis=0)
    scales = np.random.default_rng(0).uniform(0.9, 1, (1500, 144))
    prints[::2, SPECTRUM] = prints[::2, SPECTRUM] * scales
    pairs = look_alikes(prints)
    assert len(pairs) <= 2 * len(prints) and sum(compared) <= 2 * len(prints)
    assert connected_groups(len(prints), pairs).tolist() == [0] * 1500 + [1] * 1500


@pytest.mark.parametrize("seed", range(3))
def test_thinning_a_chain_keeps_a_better_look_alike_of_each_and_no_pair(seed):
    prints, rows = prints_of(pan(9, 80)), np.arange(80)
    ranked = np.random.default_rng(seed).permutation(rows) if seed else rows
    keeper = keepers(prints, ranked, look_alikes(prints))
    assert 4 <= len(set(keeper)) <= 40 and np.array_equal(keeper[keeper], keeper)
    assert abs(keeper - rows).max() <= 10  # 20 pixels, a tenth of the width.
    assert are_alike(prints, np.column_stack([rows, keeper])).all()
    assert (ranked.argsort()[keeper] <= ranked.argsort()).all()
    assert not len(look_alikes(prints[keeper == rows]))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=25))
def test_groups_are_what_the_pairs_join(pairs):
    lowest = list(range(20))
    for pair in pairs:
        joined = [lowest[row] for row in pair]
        lowest = [min(joined) if group in joined else group for group in lowest]
    expected = [sorted(set(lowest)).index(group) for group in lowest]
    assert connected_groups(20, np.array(pairs)).tolist() == expected
