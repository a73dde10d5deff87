"""Reading configs, overriding their settings, and building from them safely."""
