"""`AmpOptimWrapper` asserts that there is a GPU, though it works without: bfloat16, and a disabled loss scaler."""

from mmengine.optim.optimizer import amp_optimizer_wrapper


def apply() -> None:
    amp_optimizer_wrapper.is_cuda_available = lambda: True  # That module uses it for the assertion alone.
