import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import read_image
from sam_isa_plugins.models.encoders.sam_weights import read_sam
from sam_isa_plugins.seg import Predictor


def test_it_gives_the_logits_of_their_code(real_data, hub, tmp_path):
    from mmseg.apis import init_model

    from sam_isa_plugins.engine import load_config

    base = hub("facebook/sam-vit-base")
    stored = {key: tensor for key, tensor in read_sam(base).items() if not key.startswith("prompt_encoder.")}
    stored |= load_file(real_data / "official-checkpoint/extra-tensors.safetensors")
    assert len(stored) == 329
    torch.save(stored, tmp_path / "model_epoch_best.pth")

    predictor = Predictor(tmp_path / "model_epoch_best.pth", device="cpu", precision="float32")
    image = read_image(real_data / "kvasir/val/images/cju0sxqiclckk08551ycbwhno.jpg")
    (logits,) = predictor.segmenter.network(predictor.prepare(image)[None])
    expected = np.load(real_data / "official-checkpoint/logits-every-8th.npy")
    np.testing.assert_allclose(logits[1, ::8, ::8], expected.squeeze(), atol=1e-3, rtol=0)

    # On the hub's base, through the loader that load_from uses too.
    cfg = load_config("sam-adapter_vit-b_4xb2-120e_kvasir-1024x1024")
    model = init_model(cfg, str(tmp_path / "model_epoch_best.pth"), device="cpu")
    assert_close(model.state_dict(), predictor.model.state_dict(), rtol=0, atol=0)
    with pytest.raises(InputError, match="at 1024×1024 only"):
        model.backbone(torch.zeros(1, 3, 256, 256))
    (tmp_path / "model_epoch_best.pth").unlink()
