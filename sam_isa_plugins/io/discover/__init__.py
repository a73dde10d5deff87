"""All guessing about what a data set's folders and values mean."""
