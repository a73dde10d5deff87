"""The files of annotation tools, read as labelled shapes. `formats` has the table of them."""
