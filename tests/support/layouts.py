"""Shorthands for the tests of data sets' layouts."""

from sam_isa_plugins.io import find_layout


def pair_folders(images, masks):
    return find_layout(images, labels=masks).pairs
