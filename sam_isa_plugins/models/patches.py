"""The one patch that the models need. It does nothing to a model without an `ISAViT`."""

from mmengine.model import BaseModel

from .encoders.isa_vit import ISAViT
from .encoders.normalisation import applied_normalisation


def patch_base_model() -> None:
    BaseModel.init_weights = _init_weights


def _init_weights(model: BaseModel) -> None:
    """A backbone can't see the model around it, so each ISAViT is told the normalisation before it loads weights."""
    for part in model.modules():
        if isinstance(part, ISAViT) and part.input_normalisation is None:
            part.input_normalisation = applied_normalisation(model.data_preprocessor)
    super(BaseModel, model).init_weights()
