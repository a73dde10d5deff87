import json
from importlib import import_module

import pytest
import torch
from mmengine.config import Config
from mmengine.model import BaseModel
from safetensors.torch import save_file

from sam_isa_plugins import compat
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models.encoders.isa_vit import ISAViT

TINY = dict(width=16, depth=2, heads=2)
HALVES = dict(mean=[127.5] * 3, std=[127.5] * 3)
IMAGENET = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375])
IMAGES = torch.randn(2, 3, 48, 48, generator=torch.Generator().manual_seed(0))


def randomised(model):
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    model.eval()
    return model


def saved(tensors, folder):
    save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, folder / "model.safetensors")
    return str(folder)


def backbone(source, init_options=(), **options):
    init_cfg = dict(type="Pretrained", checkpoint=str(source), **dict(init_options))
    return ISAViT(**{"arch": TINY, "attention": "softmax", "img_size": 48, **options}, init_cfg=init_cfg)


def loaded(source, **options):
    vit = backbone(source, **options)
    vit.init_weights()
    return vit.eval()


def toolbox_models(name):
    compat.apply(name)
    return import_module(f"{name}.models")


@pytest.fixture
def timm_vit():
    timm = pytest.importorskip("timm")
    return randomised(
        timm.models.VisionTransformer(48, embed_dim=16, depth=2, num_heads=2, num_classes=5, global_pool="token")
    )


def test_timm_weights_give_timms_features(timm_vit, tmp_path):
    vit = loaded(saved(timm_vit.state_dict(), tmp_path))
    torch.testing.assert_close(vit(IMAGES)[0], timm_vit.forward_features(IMAGES)[:, 0])


@pytest.mark.cross_section
def test_an_mmpretrain_checkpoint_gives_mmpretrains_features(tmp_path):
    arch = dict(embed_dims=16, num_layers=2, num_heads=2, feedforward_channels=64)
    stock = randomised(toolbox_models("mmpretrain").VisionTransformer(arch, img_size=48))
    tensors = {f"backbone.{key}": tensor for key, tensor in stock.state_dict().items()}
    torch.save({"state_dict": {**tensors, "head.fc.bias": torch.zeros(5)}}, tmp_path / "vit.pth")
    torch.testing.assert_close(loaded(tmp_path / "vit.pth")(IMAGES)[0], stock(IMAGES)[0])
    with_prefix = loaded(tmp_path / "vit.pth", init_options=dict(prefix="backbone"))
    torch.testing.assert_close(with_prefix(IMAGES)[0], stock(IMAGES)[0])


def test_an_mmseg_backbone_gives_mmsegs_features(tmp_path):
    stock = toolbox_models("mmseg").VisionTransformer(
        48, embed_dims=16, num_layers=2, num_heads=2, final_norm=True, norm_cfg=dict(type="LN", eps=1e-6)
    )
    vit = loaded(saved(randomised(stock).state_dict(), tmp_path), out_type="featmap", with_cls_token=True)
    torch.testing.assert_close(vit(IMAGES)[0], stock(IMAGES)[0])


def test_plain_weights_start_a_windowed_inhibited_backbone_at_another_size(timm_vit, tmp_path):
    source = saved(timm_vit.state_dict(), tmp_path)
    options = dict(out_type="featmap", window_size=2, relative_positions=True, final_norm=False)
    vit = loaded(source, attention="inhibited", img_size=(64, 96), **options)
    table = timm_vit.pos_embed[:, 1:].reshape(1, 3, 3, 16).permute(0, 3, 1, 2)
    expected = torch.nn.functional.interpolate(table, (4, 6), mode="bicubic").flatten(2).transpose(1, 2)
    torch.testing.assert_close(vit.pos_embed, expected)
    assert [block.attn.rule.alpha.item() for block in vit.blocks] == [1, 1]


def test_a_learned_alpha_is_loaded_and_never_dropped(tmp_path):
    trained = randomised(ISAViT(TINY, img_size=48))
    source = saved(trained.state_dict(), tmp_path)
    torch.testing.assert_close(loaded(source, attention="inhibited").state_dict(), trained.state_dict())
    with pytest.raises(InputError, match=r"4 left over \(blocks.0.attn.rule.alpha"):
        loaded(source)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ({}, dict(arch=dict(TINY, depth=3)), r"12 missing \(blocks.2"),
        ({}, dict(arch=dict(TINY, width=32)), "of another shape"),
        ({}, dict(attention="differential"), "missing .*lambda_q1"),
        ({}, dict(positions="sincos"), "positions='learned'"),
        ({"blocks.0.ls1.gamma": torch.ones(16)}, {}, "left over"),
        ({"dist_token": torch.ones(1, 1, 16)}, {}, "distilled"),
    ],
)
def test_weights_that_do_not_fit_are_an_error_that_names_them(tmp_path, extra, options, message):
    source = saved(ISAViT(TINY, attention="softmax").state_dict() | extra, tmp_path)
    with pytest.raises(InputError, match=f"{tmp_path}.*{message}"):
        loaded(source, **options)


class Model(BaseModel):
    def __init__(self, data_preprocessor, vit):
        super().__init__(data_preprocessor)
        self.backbone = vit

    def forward(self):
        raise NotImplementedError


@pytest.fixture(params=["timm", "transformers", "checkpoint"])
def weights_for_halves(request, tmp_path):
    tensors = ISAViT(TINY, attention="softmax").state_dict()
    if request.param == "checkpoint":
        text = Config(dict(data_preprocessor=IMAGENET, model=dict(data_preprocessor=HALVES))).pretty_text
        meta = dict(cfg=f"{text}\nraise SystemExit")
        torch.save(dict(state_dict=tensors, meta=meta), tmp_path / "epoch_1.pth")
        return tmp_path / "epoch_1.pth"
    name, card = {
        "timm": ("config.json", dict(pretrained_cfg=dict(mean=[0.5] * 3, std=[0.5] * 3))),
        "transformers": ("preprocessor_config.json", dict(image_mean=[0.5] * 3, image_std=[0.5] * 3)),
    }[request.param]
    (tmp_path / name).write_text(json.dumps(card))
    return saved(tensors, tmp_path)


@pytest.mark.parametrize(
    ("toolbox", "preprocessor"),
    [("mmpretrain", "ClsDataPreprocessor"), ("mmseg", "SegDataPreProcessor"), ("mmdet", "DetDataPreprocessor")],
)
def test_another_normalisation_than_the_weights_is_an_error(weights_for_halves, toolbox, preprocessor):
    build = getattr(toolbox_models(toolbox), preprocessor)
    Model(build(**HALVES), backbone(weights_for_halves)).init_weights()
    Model(build(**IMAGENET), backbone(weights_for_halves, dict(check_normalisation=False))).init_weights()
    with pytest.raises(InputError, match=r"expects .*mean=\[127.5, 127.5, 127.5\].* has mean=\[123.675"):
        Model(build(**IMAGENET), backbone(weights_for_halves)).init_weights()
