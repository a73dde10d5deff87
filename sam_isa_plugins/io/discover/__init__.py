"""All guessing about what a data set's folders and values mean.

`search.find_layout` is the one entry for folders. It decides where to look, and then takes these steps, most of them
through `pairing`:

1. `inventory` sorts the files into images and possible labels, by `names` and `known_sets`.
2. `choice` gives each folder of images the labels nearest to it. `sources`, `stems` and `places` match the files.
3. `split_lists` divides the images where a file lists the splits, and `planes` a volume into its slices.
4. `accounts` enters each file in the ledger, and `layout` holds the result.

`values` then settles what the values in the masks mean.
"""
