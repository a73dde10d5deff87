"""Which files of a data set are images, which are their labels, and which split they are in."""
