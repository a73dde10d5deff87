import pytest
from mmengine.registry import DefaultScope


@pytest.fixture(autouse=True)
def mmpretrain_scope():
    """Bare type names are looked up in the toolbox of whichever runner was built last."""
    with DefaultScope.overwrite_default_scope("mmpretrain"):
        yield
