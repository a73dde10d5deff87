"""The drawn split and the folds, from the samples' groups and classes alone."""

import hashlib
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Sample
from sam_isa_plugins.io.splits import draw_validation, make_folds

# Each image's group, of which "" is none, and the classes that it shows.
IMAGES = st.lists(
    st.tuples(st.sampled_from(["", "", "a", "b", "c", "d"]), st.sets(st.integers(1, 3), max_size=2)),
    min_size=3,
    max_size=30,
)


def make(images):
    samples = [Sample(Path(f"{n}.jpg"), Path(f"{n}.png"), group=group) for n, (group, _) in enumerate(images)]
    return samples, {sample: Counter([0, *labels]) for sample, (_, labels) in zip(samples, images, strict=True)}


def groups_of(samples):
    return {sample.group or sample.image for sample in samples}


def classes_in(samples, pixels):
    return {label for sample in samples for label in pixels[sample]} - {0}


def test_without_groups_or_rare_classes_the_lowest_hashes_are_held_out():
    samples, pixels = make([("", {1})] * 40)
    lowest = sorted(samples, key=lambda sample: hashlib.sha256(f"0:{sample.image.stem}".encode()).digest())[:6]
    assert draw_validation(samples, pixels) == set(lowest)


@settings(max_examples=150)
@given(IMAGES, st.randoms())
def test_no_group_is_on_both_sides_whatever_the_order(images, random):
    samples, pixels = make(images)
    assume(len(groups_of(samples)) > 1)
    held = draw_validation(samples, pixels)
    rest = set(samples) - held
    assert held and rest and not groups_of(held) & groups_of(rest)
    assert draw_validation(random.sample(samples, len(samples)), pixels) == held


@settings(max_examples=150)
@given(IMAGES.map(lambda images: images[:9]))
def test_every_class_is_on_both_sides_if_any_split_has_that(images):
    samples, pixels = make(images)
    groups, everything = groups_of(samples), classes_in(samples, pixels)
    assume(len(groups) > 1)

    def is_complete(held):
        return classes_in(held, pixels) == classes_in(set(samples) - held, pixels) == everything

    choices = (chosen for count in range(1, len(groups)) for chosen in combinations(groups, count))
    possible = any(is_complete({one for one in samples if groups_of([one]) <= set(chosen)}) for chosen in choices)
    held = draw_validation(samples, pixels)
    assert is_complete(held) == possible


def test_a_rare_class_changes_the_split_but_not_its_size():
    samples, pixels = make([("", {1})] * 40)
    usual = draw_validation(samples, pixels)
    twice, once = [sample for sample in samples if sample not in usual][:2], next(iter(usual))
    for sample in twice:
        pixels[sample][2] = 1
    pixels[once][3] = 1
    held = draw_validation(samples, pixels)
    assert len(held) == 6 and len(held & set(twice)) == 1 and once not in held and len(held & usual) == 5


def test_what_a_start_model_saw_stays_out_and_most_new_images_are_trained_on():
    samples, pixels = make([("", {1})] * 110)
    old, earlier = samples[:100], draw_validation(samples[:100], pixels)
    assert draw_validation(old, pixels, seen=set(old) - earlier) == earlier
    held = draw_validation(samples, pixels, seen=set(old))
    assert held.isdisjoint(old) and 1 <= len(held) <= 4


@settings(max_examples=100)
@given(IMAGES, st.integers(2, 4), st.integers(0, 2))
def test_folds_hold_each_unseen_group_once_and_each_has_foreground(images, count, seen_count):
    samples, pixels = make(images)
    seen = set(samples[:seen_count])
    unseen = [sample for sample in samples if not groups_of([sample]) & groups_of(seen)]
    if len(groups_of(one for one in unseen if classes_in([one], pixels))) < count:
        with pytest.raises(InputError, match=r"--folds|can't be divided"):
            make_folds(samples, count, pixels, seen)
        return
    folds = make_folds(samples, count, pixels, seen)
    assert len(folds) == count and Counter(sample for fold in folds for sample in fold) == Counter(unseen)
    assert sum(len(groups_of(fold)) for fold in folds) == len(groups_of(unseen))
    assert all(classes_in(fold, pixels) for fold in folds)


def test_folds_are_even_in_size_and_in_each_class():
    samples, pixels = make([("", {1})] * 20 + [("", {1, 2})] * 5 + [("", set())] * 25)
    for fold in make_folds(samples, 5, pixels):
        assert Counter(label for sample in fold for label in pixels[sample]) == {0: 10, 1: 5, 2: 1}
