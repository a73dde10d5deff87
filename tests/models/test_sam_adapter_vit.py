import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.hooks import EMAHook
from mmengine.registry import MODELS
from safetensors.torch import save_file
from torch.nn import functional as F
from torch.testing import assert_close

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models.decoders.sam import PromptFreeDecoder
from sam_isa_plugins.models.encoders.sam import ARCHITECTURES, SAMAdapterViT
from sam_isa_plugins.models.encoders.sam_weights import encoder_of, read_sam
from sam_isa_plugins.models.tuning.adapter import Adapter
from sam_isa_plugins.models.tuning.guides import high_frequencies
from sam_isa_plugins.models.vit.trunk import Positions, ViT
from support.sam import TINY_ARCH, meta_logits, meta_sam, tiny_sam_state

SILENT = dict(zero_start=True)


def images(batch, height, width):
    return torch.randn(batch, 3, height, width, generator=torch.Generator().manual_seed(0))


def resize_meta(sam, size):
    grid = sam.prompt_encoder.image_embedding_size = (size[0] // 16, size[1] // 16)
    table = F.interpolate(sam.image_encoder.pos_embed.permute(0, 3, 1, 2), grid, mode="bicubic")
    sam.image_encoder.pos_embed = torch.nn.Parameter(table.permute(0, 2, 3, 1))


@torch.no_grad()
def test_real_weights_equal_segment_anything(hub):
    base = hub("facebook/sam-vit-base")
    sam = meta_sam(vars(ARCHITECTURES["base"]))
    assert not [key for key in sam.load_state_dict(read_sam(base), strict=False).missing_keys if "prompt_" not in key]
    resize_meta(sam, (384, 384))  # The full size has its test with the authors' checkpoint.
    image = F.interpolate(images(1, 32, 32), 384, mode="bicubic")
    expected = sam.image_encoder(image)
    (embedding,) = SAMAdapterViT(base=base, adapter=SILENT)(image)
    assert_close(embedding, expected, atol=1e-4, rtol=0)
    assert_close(PromptFreeDecoder(1, base)(embedding), meta_logits(sam, expected), atol=1e-4, rtol=0)


@pytest.mark.cross_section
@pytest.mark.parametrize("size", [(128, 128), (80, 176)])
@torch.no_grad()
def test_other_sizes_equal_segment_anything_with_resized_positions(tiny_base, size):
    sam = meta_sam()
    sam.load_state_dict(torch.load(tiny_base))
    resize_meta(sam, size)
    (embedding,) = SAMAdapterViT(TINY_ARCH, base=tiny_base, adapter=SILENT)(images(2, *size))
    assert_close(embedding, sam.image_encoder(images(2, *size)), atol=1e-4, rtol=0)


@torch.no_grad()
def test_a_batch_equals_its_images_one_by_one(tiny_base):
    encoder, decoder = SAMAdapterViT(TINY_ARCH, base=tiny_base), PromptFreeDecoder(2, tiny_base)
    batch = images(3, 70, 100)
    alone = torch.cat([decoder(*encoder(image[None])) for image in batch])
    assert alone.shape == (3, 2, 20, 28)
    assert_close(decoder(*encoder(batch)), alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "builder", "adapter_size"),
    [("base", "vit_b", 63_312), ("large", "vit_l", 116_544), ("huge", "vit_h", 186_960)],
)
def test_shapes_are_metas_and_the_adapter_has_the_papers_size(name, builder, adapter_size):
    from segment_anything import sam_model_registry

    architecture = ARCHITECTURES[name]
    with torch.device("meta"):
        sam = sam_model_registry[builder]()
        trunk = ViT(architecture, Positions((64, 64), relative=True))
    expected = {key: tensor.shape for key, tensor in encoder_of(sam.state_dict()).items() if "neck" not in key}
    assert {key: tensor.shape for key, tensor in trunk.state_dict().items()} == expected
    assert [block.attn.heads for block in trunk.blocks] == [block.attn.num_heads for block in sam.image_encoder.blocks]
    adapter = Adapter(architecture.width, architecture.depth, 16)
    assert sum(weight.numel() for weight in adapter.parameters()) == adapter_size


@given(st.integers(4, 40), st.integers(4, 40), st.sampled_from([0, 0.1, 0.25, 0.6, 1]))
def test_high_frequencies_equal_the_complex_formula(height, width, ratio):
    image = images(1, height, width).double()
    spectrum = np.fft.fftshift(np.fft.fft2(image.numpy()), axes=(-2, -1))
    rows, columns = int(height * ratio**0.5 / 2), int(width * ratio**0.5 / 2)
    spectrum[..., height // 2 - rows : height // 2 + rows, width // 2 - columns : width // 2 + columns] = 0
    expected = np.abs(np.fft.ifft2(np.fft.ifftshift(spectrum, axes=(-2, -1))).real)
    np.testing.assert_allclose(high_frequencies(image, ratio), expected, atol=1e-10)


@MODELS.register_module(force=True)
class BrightnessGuide(torch.nn.Module):
    def __init__(self, width, adapter_width, patch_size):
        super().__init__()
        self.proj = torch.nn.Conv2d(1, adapter_width, patch_size, stride=patch_size)

    def forward(self, images, patches):
        return self.proj(images.mean(1, keepdim=True)).flatten(2).transpose(1, 2)


def test_guides_add_up_by_their_weights():
    guides = [dict(type="PatchEmbeddingGuide", weight=0.5), dict(type="BrightnessGuide", weight=-2)]
    adapter, image, patches = Adapter(64, 1, 16, guides=guides), images(1, 32, 32), torch.randn(1, 4, 64)
    first, second = (guide(image, patches) for guide in adapter.guides)
    assert_close(adapter(image, patches), 0.5 * first - 2 * second)


@pytest.mark.parametrize("attention", ["softmax", "inhibited"])
def test_only_the_adapter_and_alpha_train_and_checkpointing_changes_no_gradient(tiny_base, attention):
    plain = SAMAdapterViT(TINY_ARCH, base=tiny_base, attention=attention, out_indices=(0, 1), with_neck=False)
    checkpointed = copy.deepcopy(plain)
    checkpointed.with_cp = True
    gradients = []
    for model in (plain, checkpointed):
        outputs = model(images(2, 64, 48))
        assert [output.shape for output in outputs] == [(2, 64, 4, 3)] * 2
        sum(output.square().mean() for output in outputs).backward()
        gradients.append({key: weight.grad for key, weight in model.named_parameters() if weight.requires_grad})
    alphas = {f"blocks.{index}.attn.rule.alpha" for index in range(2)} if attention == "inhibited" else set()
    assert {key for key in gradients[0] if not key.startswith("adapter.")} == alphas
    assert all(gradient.abs().max() > 0 for gradient in gradients[0].values())
    assert_close(*gradients)


def test_a_bfloat16_trunk_is_the_same_base_and_close_to_float32(tiny_base):
    full, half = (SAMAdapterViT(TINY_ARCH, base=tiny_base, trunk_dtype=dtype) for dtype in ("float32", "bfloat16"))
    half.load_state_dict(full.state_dict())
    assert half.blocks[0].mlp.fc1.weight.dtype == torch.bfloat16
    (output,) = half(images(1, 64, 64))
    assert_close(output, full(images(1, 64, 64))[0], atol=0.1, rtol=0)
    output.square().sum().backward()
    assert half.adapter.up.weight.grad.isfinite().all()


def test_one_base_has_one_identity_in_any_container(tiny_base, tmp_path):
    save_file(torch.load(tiny_base), tmp_path / "model.safetensors")
    trained = SAMAdapterViT(TINY_ARCH, base=tiny_base)
    reloaded = SAMAdapterViT(TINY_ARCH, base=tmp_path)
    reloaded.load_state_dict(trained.state_dict())
    assert_close(reloaded(images(1, 32, 32)), trained(images(1, 32, 32)))


def test_mmpretrains_encoder_loads_and_gives_mmpretrains_output(tmp_path):
    import sam_isa_plugins.compat

    sam_isa_plugins.compat.apply("mmpretrain")
    from mmpretrain.models import ViTSAM

    arch = dict(embed_dims=64, num_layers=2, num_heads=2, feedforward_channels=256, global_attn_indexes=[1])
    theirs = ViTSAM(arch, img_size=1024, window_size=3)
    for weight in theirs.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    torch.save({"state_dict": theirs.state_dict(prefix="backbone.")}, tmp_path / "vit.pth")
    ours = SAMAdapterViT(TINY_ARCH, base=tmp_path / "vit.pth", adapter=SILENT)
    assert_close(ours(images(1, 96, 96)), theirs(images(1, 96, 96)), atol=1e-4, rtol=0)
    with pytest.raises(InputError, match=r"vit\.pth does not fit SAM's mask decoder"):
        PromptFreeDecoder(1, tmp_path / "vit.pth")


def test_the_state_leaves_the_base_out_unless_it_is_unfrozen(tiny_base):
    model = SAMAdapterViT(TINY_ARCH, base=tiny_base)
    assert {key.split(".")[0] for key in model.state_dict()} == {"adapter", "base_identity", "format_version"}
    trained, fresh = (SAMAdapterViT(TINY_ARCH, base=tiny_base, train_norms=True) for _ in range(2))
    trained.blocks[1].norm2.bias.data += 1
    fresh.load_state_dict(trained.state_dict())
    assert_close(fresh(images(1, 32, 32)), trained(images(1, 32, 32)))
    with pytest.raises(InputError, match="8 left over"):
        model.load_state_dict(trained.state_dict())


def learner(base, unfrozen):
    """Its norms train by its config, or else its neck by somebody's hand."""
    model = SAMAdapterViT(TINY_ARCH, base=base, train_norms=unfrozen == "norms")
    model.neck.requires_grad_(unfrozen == "neck")
    return model


def take_a_step(model):
    model(images(1, 32, 32))[0][:, 0].mean().backward()
    torch.optim.SGD(model.parameters(), lr=1).step()


@pytest.mark.cross_section
@pytest.mark.parametrize("unfrozen", ["norms", "neck"])
def test_freezing_a_model_keeps_what_it_has_learned_in_its_state(tiny_base, unfrozen):
    trained, fresh = learner(tiny_base, unfrozen), learner(tiny_base, unfrozen)
    take_a_step(trained)
    state = trained.requires_grad_(False).state_dict()
    assert state.keys() == fresh.state_dict().keys()
    fresh.load_state_dict(state)
    assert_close(fresh.requires_grad_(False).state_dict(), state, atol=0, rtol=0)
    fresh.load_state_dict(state)
    assert_close(fresh(images(1, 32, 32)), trained(images(1, 32, 32)))


@pytest.mark.cross_section
@pytest.mark.parametrize("unfrozen", ["norms", "neck"])
def test_ema_saves_the_average_of_all_that_trains(tiny_base, unfrozen):
    model, hook = learner(tiny_base, unfrozen), EMAHook(momentum=0.5)
    runner = SimpleNamespace(model=model, epoch=0, iter=0)
    hook.before_run(runner)
    steps = []
    for index in range(2):
        take_a_step(model)
        hook.after_train_iter(runner, index)
        steps.append({key: weight.detach().clone() for key, weight in model.named_parameters() if weight.requires_grad})
    checkpoint = {"state_dict": model.state_dict()}
    hook.before_save_checkpoint(runner, checkpoint)
    average = {key: (steps[0][key] + steps[1][key]) / 2 for key in steps[0]}
    assert_close({key: checkpoint["state_dict"][key] for key in average}, average)


def test_a_state_from_another_base_format_or_model_is_refused(tiny_base, tmp_path):
    torch.save(tiny_sam_state(seed=1), tmp_path / "other.pth")
    model = SAMAdapterViT(TINY_ARCH, base=tiny_base)
    state = model.state_dict()
    for message, stored in {
        "other base weights": SAMAdapterViT(TINY_ARCH, base=tmp_path / "other.pth").state_dict(),
        "format 99.*upgrade": {**state, "format_version": torch.tensor(99)},
        "1 missing .adapter.up.bias": {key: value for key, value in state.items() if key != "adapter.up.bias"},
        "no trained SAM-Adapter": torch.load(tiny_base),
    }.items():
        with pytest.raises(InputError, match=message):
            model.load_state_dict(stored, strict=False)


def test_a_base_of_another_size_or_with_gaps_is_refused(tiny_base, tmp_path):
    with pytest.raises(InputError, match=r"sam_tiny.pth does not fit SAM's encoder with arch='base'"):
        SAMAdapterViT("base", base=tiny_base)
    state = torch.load(tiny_base)
    del state["image_encoder.blocks.1.attn.rel_pos_h"]
    torch.save(state, tmp_path / "gap.pth")
    with pytest.raises(InputError, match=r"1 missing \(blocks.1.attn.rel_pos_h\)"):
        SAMAdapterViT(TINY_ARCH, base=tmp_path / "gap.pth")
    with pytest.raises(InputError, match="base="):
        SAMAdapterViT(TINY_ARCH, base=None)


def test_masks_past_the_fourth_start_as_copies(tiny_base):
    decoder, stored = PromptFreeDecoder(6, tiny_base), torch.load(tiny_base)
    assert_close(decoder.mask_tokens.weight, stored["mask_decoder.mask_tokens.weight"][[0, 1, 2, 3, 0, 1]])
    expected = stored["mask_decoder.output_hypernetworks_mlps.1.layers.2.weight"]
    assert_close(decoder.hypernetworks[5].layers[2].weight, expected)
