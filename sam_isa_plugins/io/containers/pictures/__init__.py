"""Single pictures, in every format and depth that people save them in."""
