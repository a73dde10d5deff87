import copy

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from sam_isa_plugins.checkpoints.sources import locate_weights
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import SAMAdapterViT, TimmEncoder
from sam_isa_plugins.models.encoders.timm_trunks import shape_of
from sam_isa_plugins.models.presets import PRESETS
from sam_isa_plugins.models.tuning.lora import merge_lora
from support.sam import TINY_ARCH

TUNING = dict(lora=4, adapter=dict(zero_start=True), train_norms=True)
# A plain ViT, one with registers and rotary positions, and a Hiera.
FAMILIES = ["test_vit", "vit_small_patch16_dinov3", "sam2_hiera_tiny"]


def images(height=64, width=96):
    return torch.randn(2, 3, height, width, generator=torch.Generator().manual_seed(0))


def features_of(model, arch, inputs):
    indices = None if arch.startswith("sam2") else list(shape_of(arch).stage_ends)
    return tuple(model.eval().forward_intermediates(inputs, indices, intermediates_only=True))


def nudge(model):
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.add_(0.02 * torch.randn_like(parameter))
    return model


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    torch.manual_seed(0)
    options = {} if request.param.startswith("sam2") else dict(dynamic_img_size=True)
    stock, base = (
        nudge(timm.create_model(request.param, **options)),
        tmp_path_factory.mktemp("base") / "model.safetensors",
    )
    save_file(stock.state_dict(), base)
    return request.param, stock, base


@pytest.mark.cross_section
def test_with_the_tuning_at_zero_it_is_timms_model_and_all_of_the_tuning_learns(family):
    arch, stock, base = family
    encoder = TimmEncoder(arch, base=base, first_tuned_block=1, **TUNING)
    encoder.init_weights()
    assert_close(encoder(images()), features_of(stock, arch, images()), atol=1e-4, rtol=0)
    gradients = []
    for encoder.with_cp in (False, True):
        (encoder if encoder.with_cp else nudge(encoder)).zero_grad()
        sum(feature.square().mean() for feature in encoder(images())).backward()
        gradients.append({name: p.grad for name, p in encoder.named_parameters() if p.requires_grad})
    assert all(gradient.any() for gradient in gradients[0].values()) and not any(
        "blocks.0." in key for key in gradients[0]
    )
    assert_close(*gradients)


def test_the_state_is_the_tuning_alone_and_belongs_to_its_base(family):
    arch, _, base = family
    trained = nudge(TimmEncoder(arch, base=base, **TUNING))
    state = copy.deepcopy(trained).state_dict()
    assert {key for key, p in trained.named_parameters() if key in state} == {
        key for key, p in trained.named_parameters() if p.requires_grad
    }
    loaded = TimmEncoder(arch, base=base, **TUNING)
    loaded.load_state_dict(state)
    merge_lora(loaded)
    assert not any("lora" in key for key, _ in loaded.named_parameters())
    assert_close(loaded(images(50, 70)), trained(images(50, 70)), atol=1e-3, rtol=1e-4)
    with pytest.raises(InputError, match="trained on other base weights"):
        TimmEncoder(arch, base="random", **TUNING).load_state_dict(state)


def test_inhibited_it_is_the_original_at_alpha_0_and_every_alpha_learns(family):
    arch, stock, base = family
    encoder = TimmEncoder(arch, base=base, first_tuned_block=2, attention=dict(rule="inhibited", alpha=0.0))
    assert_close(encoder(images()), features_of(stock, arch, images()), atol=1e-4, rtol=1e-5)
    encoder(images())[-1].square().mean().backward()
    alphas = [parameter for parameter in encoder.parameters() if parameter.requires_grad]
    assert len(alphas) == len(stock.blocks) - 2 and all(alpha.grad.any() for alpha in alphas)
    encoder.load_state_dict(encoder.state_dict())


def test_lora_in_sam_is_the_sum_of_the_weights(tiny_base):
    tuned, plain = (SAMAdapterViT(TINY_ARCH, base=tiny_base, lora=rank) for rank in (2, 0))
    plain.adapter = nudge(tuned).adapter
    for name, layer in tuned.named_modules():
        if hasattr(layer, "lora_up"):
            plain.get_submodule(name).weight += (layer.lora_up @ layer.lora_down).detach()
    assert sum("lora_up" in key for key in tuned.state_dict()) == 4 * TINY_ARCH["depth"]
    assert_close(tuned(images()), plain(images()), atol=1e-4, rtol=0)


def test_half_precision_stays_close(family):
    arch, _, base = family
    encoder = nudge(TimmEncoder(arch, base=base, **TUNING))
    expected = encoder(images())[-1]
    encoder.run_trunk_in(torch.bfloat16)
    assert 0 < (encoder(images())[-1] - expected).norm() / expected.norm() < 0.05


@pytest.mark.parametrize(
    ("name", "widths"),
    [("dinov2-l", [1024] * 4), ("sam2-b", [112, 224, 448, 896]), ("sam2-l", [144, 288, 576, 1152])],
)
def test_the_larger_presets_have_their_published_widths(name, widths):
    assert shape_of(PRESETS[name].arch).out_widths == widths


@pytest.mark.parametrize(
    "arch", ["resnet18", "swin_tiny_patch4_window7_224", "nothing", "hf-hub:timm/test_vit.r160_in1k"]
)
def test_what_is_no_vit_is_refused_by_name(arch):
    with pytest.raises(InputError, match=arch):
        TimmEncoder(arch, base="random")


def test_real_dinov2_is_timms(hub):
    preset = PRESETS["dinov2-s"]
    base = hub(preset.base.removeprefix("hf://"))
    stock = timm.create_model(preset.arch, dynamic_img_size=True)
    stock.load_state_dict(load_file(locate_weights(base)))
    inputs = images(70, 98)
    assert_close(
        TimmEncoder(preset.arch, base=base, **TUNING)(inputs),
        features_of(stock, preset.arch, inputs),
        atol=1e-4,
        rtol=1e-5,
    )


def test_real_sam_2_is_the_hubs(hub):
    transformers, preset = pytest.importorskip("transformers"), PRESETS["sam2-t"]
    base, inputs = hub("facebook/sam2.1-hiera-tiny"), images(128, 160)
    stock = transformers.Sam2Model.from_pretrained("facebook/sam2.1-hiera-tiny").vision_encoder.backbone
    expected = tuple(state.permute(0, 3, 1, 2) for state in stock(inputs).intermediate_hidden_states)
    assert_close(TimmEncoder(preset.arch, base=base, **TUNING)(inputs), expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("arch", ["eva02_tiny_patch14_224", "vit_small_patch16_dinov3_qkvb", "test_vit"])
def test_lora_reaches_every_layer_that_has_it(arch):
    encoder = TimmEncoder(arch, base="random", lora=2, first_tuned_block=5)
    encoder(torch.randn(1, 3, 28, 32))[-1].square().sum().backward()
    terms = {name: term.grad for name, term in encoder.named_parameters() if name.endswith("lora_up")}
    assert any("qkv" in name for name in terms)
    assert [name for name, gradient in terms.items() if gradient is None or not gradient.any()] == []
