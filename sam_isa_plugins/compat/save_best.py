"""`save_best` guesses a measure's direction from fragments of its name, and has no guess for MAE or BER."""

from collections.abc import Callable

from mmengine.hooks import CheckpointHook


def teach_directions(direction_of: Callable[[str], str | None]) -> None:
    """`direction_of` gives "greater" or "less" for a key of the scores, or None to leave it to mmengine."""
    stock_init_rule = CheckpointHook._init_rule

    def init_rule(self: CheckpointHook, rules: list[str | None], keys: list[str]) -> None:
        given = rules * len(keys) if len(rules) == 1 else rules
        stock_init_rule(self, [rule or direction_of(key) for rule, key in zip(given, keys, strict=True)], keys)

    CheckpointHook._init_rule = init_rule
