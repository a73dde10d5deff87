import pytest
import torch
from mmengine.dataset import default_collate
from mmpretrain.registry import DATASETS
from safetensors.torch import load_file, save_file

from sam_isa_plugins.checkpoints.sources import locate_weights
from sam_isa_plugins.cls.head import ViTLinearHead
from sam_isa_plugins.engine import load_config
from sam_isa_plugins.engine.config.loading import SHIPPED_CONFIGS
from sam_isa_plugins.engine.config.model_loading import trained_model
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models.encoders.normalisation import Normalisation, require_normalisation

AUGREG = "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"


def real_batch(cfg, real_data, every):
    dataset = DATASETS.build({**cfg.test_dataloader.dataset, "data_root": real_data / "imagenet"})
    return default_collate([dataset[index] for index in range(0, len(dataset), every)])


def hits(model, batch):
    with torch.no_grad():
        return sum(int(sample.pred_label == sample.gt_label) for sample in model.test_step(batch))


def test_plain_attention_gives_timms_logits(hub, real_data):
    timm = pytest.importorskip("timm")
    theirs = timm.create_model("vit_small_patch16_224").eval()
    theirs.load_state_dict(load_file(locate_weights(hub(AUGREG))))
    cfg = load_config("vit-small-p16_augreg_in1k")
    ours = trained_model(cfg).cpu()
    batch = real_batch(cfg, real_data, every=25)
    with torch.no_grad():
        logits = ours(ours.data_preprocessor(batch)["inputs"])
        torch.testing.assert_close(logits, theirs(batch["inputs"].flip(1) / 127.5 - 1), atol=1e-4, rtol=0)


def test_inhibition_is_a_drop_in(hub, real_data):
    hub(AUGREG)
    plain, inhibited = (trained_model(load_config(f"{name}-small-p16_augreg_in1k")) for name in ("vit", "isa-vit"))
    batch = real_batch(load_config("vit-small-p16_augreg_in1k"), real_data, every=5)
    assert hits(inhibited, batch) >= hits(plain, batch) - 1 >= 15


def test_hugging_faces_names_give_a_working_classifier(hub, real_data):
    source = hub("google/vit-base-patch16-224")
    settings = {f"model.{part}.init_cfg.checkpoint": source for part in ("backbone", "head")}
    cfg = load_config(
        "vit-small-p16_augreg_in1k", {**settings, "model.backbone.arch": "base", "model.head.in_channels": 768}
    )
    assert hits(trained_model(cfg), real_batch(cfg, real_data, every=25)) >= 3


def test_every_shipped_config_normalises_as_its_hub_weights_expect(hub):
    source = hub(AUGREG)
    for path in SHIPPED_CONFIGS.glob("isa/*augreg*.py"):
        preprocessor = load_config(path).data_preprocessor
        require_normalisation(Normalisation.of(preprocessor.mean, preprocessor.std), source)
    with pytest.raises(InputError, match=r"expects data_preprocessor to have mean=\[127.5"):
        trained_model(load_config("vit-small-p16_augreg_in1k", {"data_preprocessor.std": [58.4] * 3}))


@pytest.mark.parametrize("name", ["head", "classifier", "head.fc", "head.layers.head"])
def test_the_head_takes_each_librarys_classifier_and_no_other_size(tmp_path, name):
    weight, bias = torch.randn(5, 3), torch.randn(5)
    save_file({f"{name}.weight": weight, f"{name}.bias": bias}, tmp_path / "model.safetensors")
    init_cfg = dict(type="Pretrained", checkpoint=str(tmp_path))
    head = ViTLinearHead(5, 3, init_cfg=init_cfg)
    head.init_weights()
    assert torch.equal(head.fc.weight, weight) and torch.equal(head.fc.bias, bias)
    with pytest.raises(InputError, match="of another shape"):
        ViTLinearHead(2, 3, init_cfg=init_cfg).init_weights()
