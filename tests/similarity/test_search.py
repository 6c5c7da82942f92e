import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance

from recordsmith.images.overview import overviews
from recordsmith.similarity import compare, search
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.fingerprint import (
    CENTRE,
    CUT_OUT,
    KIND,
    SCENE,
    SPECTRUM,
    Fingerprints,
    views_of,
)
from recordsmith.similarity.groups import connected_groups
from recordsmith.similarity.search import Search
from tests.similarity.pictures import (
    EDITS,
    drawing,
    painted,
    pan,
    photo,
    prints_of,
    saved_again,
    stamped,
)
from tests.support import noise

PHOTOS = [photo(seed) for seed in range(8)]
DRAWINGS = [drawing(seed, ("white", "teal", "orange", "navy")[seed % 4]) for seed in range(8)]
DRAWING_EDITS = {
    "caption": lambda image: stamped(image, (10, 208)),
    "logo at the top": lambda image: stamped(image, (200, 6)),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.25),
    "turned with a caption": lambda image: stamped(image, (10, 208)).rotate(90, expand=True),
}


def look_alikes(prints):
    return Search(prints).pairs


def keepers(prints, ranked):
    found = Search(prints, for_keepers=True)
    return found.keepers(ranked, found.pairs)


def as_sets(pairs):
    return {frozenset(pair) for pair in pairs.tolist()}


@pytest.mark.parametrize("edit", EDITS)
def test_each_copy_is_paired_with_its_original_and_nothing_else(edit):
    pairs = look_alikes(prints_of([*PHOTOS, *map(EDITS[edit], PHOTOS)]))
    assert as_sets(pairs) == {frozenset((n, n + len(PHOTOS))) for n in range(len(PHOTOS))}


@pytest.mark.parametrize("edit", DRAWING_EDITS)
def test_each_copy_of_a_drawing_is_paired_with_its_original_among_photographs(edit):
    pairs = look_alikes(prints_of([*DRAWINGS, *PHOTOS, *map(DRAWING_EDITS[edit], DRAWINGS)]))
    assert sorted(pairs.tolist()) == [[n, n + 16] for n in range(8)]


def test_nine_in_ten_cropped_drawings_are_found():
    originals = [drawing(seed, "teal") for seed in range(50)]
    pairs = look_alikes(
        prints_of([*originals, *(one.crop((14, 3, 316, 230)) for one in originals)])
    )
    assert len(pairs) >= 45 and (np.diff(pairs) == 50).all()


def test_a_stamped_drawing_gives_way_to_the_better_copy():
    prints = prints_of([*DRAWINGS, *map(DRAWING_EDITS["caption"], DRAWINGS)])
    assert keepers(prints, np.arange(16)).tolist() == [*range(8)] * 2


def test_only_a_sharp_and_telling_picture_on_a_blank_ground_is_known_by_its_centre():
    disc, star = Image.new("L", (128, 128), 255), Image.new("L", (128, 128), 255)
    ImageDraw.Draw(disc).circle((64, 64), 30, 0)
    points = 64 + 64j + np.tile([40, 18], 5) * np.exp(1j * np.pi * np.arange(10) / 5)
    ImageDraw.Draw(star).polygon([(point.real, point.imag) for point in points], 0)
    thumbnail = DRAWINGS[0].resize((24, 24))
    prints = prints_of([PHOTOS[0], disc, DRAWINGS[0], star, thumbnail])
    assert prints.owners[prints.views[:, KIND] == CENTRE].tolist() == [2]


def test_another_subject_before_the_same_background_is_another_picture():
    shots = [painted(PHOTOS[0], (x, 60, x + 14, 85)) for x in (60, 90, 120)]
    assert not len(look_alikes(prints_of(shots)))


def test_a_thing_on_a_plain_ground_is_a_cut_out_and_a_padded_photograph_is_not():
    ImageDraw.Draw(outline := Image.new("L", (200, 150))).ellipse((50, 25, 150, 125), "white")
    things = [Image.composite(image, Image.new("RGB", image.size), outline) for image in PHOTOS]
    prints = prints_of([*things, EDITS["saved again"](things[0]), EDITS["padded"](PHOTOS[0])])
    assert prints.views[prints.starts[:-1], KIND].tolist() == [CUT_OUT] * 9 + [SCENE]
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
    assert look_alikes(Fingerprints(views_of(plain))).shape == (0, 2)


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
    images = [
        edit(image).resize((64, 64))
        for image in [*PHOTOS[:3], *DRAWINGS[:2]]
        for edit in EDITS.values()
    ]
    squares = np.array([np.asarray(image.convert("L")) for image in images])
    alone = np.concatenate([views_of(square[None]) for square in squares])
    assert np.array_equal(views_of(squares), alone)


def test_the_pairs_do_not_depend_on_the_order_of_the_rows():
    images = [*pan(0, 40), *pan(1, 20), *DRAWINGS, *map(DRAWING_EDITS["caption"], DRAWINGS)]
    order = np.random.default_rng(0).permutation(len(images))
    pairs, shuffled = look_alikes(prints_of(images)), prints_of(images[n] for n in order)
    assert len(pairs) > 58 and as_sets(order[look_alikes(shuffled)]) == as_sets(pairs)


def test_thousands_of_copies_take_few_pairs_and_few_comparisons(monkeypatch):
    compared = []

    def counting(prints, pairs):
        compared.append(len(pairs))
        return compare.are_alike(prints, pairs)

    monkeypatch.setattr(search, "are_alike", counting)
    views = prints_of(PHOTOS[:2]).views.repeat(1500, axis=0)
    scales = np.random.default_rng(0).uniform(0.9, 1, (1500, 144))
    views[::2, SPECTRUM] = views[::2, SPECTRUM] * scales
    prints = Fingerprints(views)
    pairs = look_alikes(prints)
    assert len(pairs) <= 2 * len(prints) and sum(compared) <= 2 * len(prints)
    assert connected_groups(len(prints), pairs).tolist() == [0] * 1500 + [1] * 1500


@pytest.mark.parametrize("seed", range(3))
def test_thinning_a_chain_keeps_a_better_look_alike_of_each_and_no_pair(seed):
    prints, rows = prints_of(pan(9, 80)), np.arange(80)
    ranked = np.random.default_rng(seed).permutation(rows) if seed else rows
    keeper = keepers(prints, ranked)
    assert 4 <= len(set(keeper)) <= 40 and np.array_equal(keeper[keeper], keeper)
    assert abs(keeper - rows).max() <= 10  # 20 pixels, a tenth of the width.
    assert are_alike(prints, np.column_stack([rows, keeper])).all()
    assert (ranked.argsort()[keeper] <= ranked.argsort()).all()
    assert not len(look_alikes(Fingerprints(prints.views[keeper == rows])))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=25))
def test_groups_are_what_the_pairs_join(pairs):
    lowest = list(range(20))
    for pair in pairs:
        joined = [lowest[row] for row in pair]
        lowest = [min(joined) if group in joined else group for group in lowest]
    expected = [sorted(set(lowest)).index(group) for group in lowest]
    assert connected_groups(20, np.array(pairs)).tolist() == expected
