"""Makes all processes validate the model that is saved."""

from mmengine.dist import broadcast, get_world_size
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner


@HOOKS.register_module()
class SharedStatisticsHook(Hook):
    """Gives every process the buffers of the first, which writes the checkpoints.

    Each process gathers BatchNorm's statistics from its own batches. Training doesn't read them, so it is unchanged.
    """

    priority = "LOW"  # An EMAHook has swapped its weights in by then.

    def before_val_epoch(self, runner: Runner) -> None:
        if get_world_size() == 1:
            return
        saved = runner.model.state_dict().keys()
        for name, buffer in runner.model.named_buffers():
            if name in saved:
                broadcast(buffer)

    before_test_epoch = before_val_epoch
