"""`inhibited` on the models of timm, Hugging Face, torchvision and PyTorch itself."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import inhibited
from support.attention_formula import formula
from support.model_families import FAMILIES, build_family, features, softmax_replaced_by_formula

# One of each way in which timm writes attention, with as few blocks as it allows. A name marks a refusal.
_ONE_EACH = dict(depths=(1, 1, 1, 1))
TIMM_SAMPLE = [
    ("beit_base_patch16_224", dict(img_size=64, embed_dim=24, depth=1), None),
    ("cait_xxs24_224", dict(img_size=64, depth=1), None),
    ("coatnet_nano_rw_224", dict(img_size=64, embed_dim=(32,) * 4, **_ONE_EACH), None),
    ("maxvit_rmlp_pico_rw_256", dict(img_size=64, embed_dim=(32,) * 4, **_ONE_EACH), None),
    ("crossvit_tiny_240", dict(img_size=48, depth=[[1, 1, 0]], img_scale=(1.0, 1.0)), None),
    ("davit_tiny", dict(embed_dims=(24,) * 4, num_heads=(2,) * 4, **_ONE_EACH), None),
    ("edgenext_xx_small", dict(), None),
    ("GlobalContextVit", dict(img_size=64, embed_dim=16, depths=(2, 1, 1, 1)), None),
    ("hiera_tiny_224", dict(img_size=64, embed_dim=8, stages=(1, 1, 2, 1)), None),
    (
        "MetaFormer",
        dict(dims=(32,) * 4, token_mixers=timm.models.metaformer.Attention, norm_layers=nn.LayerNorm, **_ONE_EACH),
        None,
    ),
    ("mobilevit_xxs", dict(img_size=96), None),
    ("MultiScaleVit", dict(img_size=64, cfg=timm.models.mvitv2.MultiScaleVitCfg(embed_dim=8, **_ONE_EACH)), None),
    ("Nest", dict(img_size=64, embed_dims=(16, 16, 16), depths=(1, 1, 1)), None),
    ("samvit_base_patch16", dict(img_size=64, embed_dim=24, depth=3, window_size=3), None),
    ("tiny_vit_5m_224", dict(embed_dims=(20,) * 4, num_heads=(2,) * 4, **_ONE_EACH), None),
    ("tnt_s_patch16_224", dict(img_size=64, depth=1), None),
    ("twins_svt_small", dict(embed_dims=(16,) * 4, depths=(2, 1, 1, 1)), None),
    ("visformer_tiny", dict(img_size=64, depth=(1, 1, 1)), None),
    ("vit_relpos_small_patch16_224", dict(img_size=64, depth=1), None),
    ("vit_base_patch16_siglip_224", dict(img_size=64, embed_dim=24, depth=1), None),
    ("xcit_nano_12_p16_224", dict(depth=1), None),
    ("coat_lite_tiny", dict(img_size=64, serial_depths=(1,) * 4), "FactorAttnConvRelPosEnc"),
    ("convit_tiny", dict(img_size=64, depth=2), "GPSA"),
    ("mobilevitv2_050", dict(), "ByobNet"),
    ("shvit_s1", dict(depth=(1, 1, 1)), "SHSA"),
    (
        "VOLO",
        dict(img_size=64, layers=[1, 1, 1, 1], embed_dims=[12, 24, 24, 24], num_heads=[2] * 4),
        "OutlookAttention",
    ),
]


@pytest.fixture
def images():
    return torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(1))


def alphas(model):
    return [value for key, value in model.named_parameters() if key.endswith("rule.alpha")]


def assert_is_the_formula(stock, images):
    """At α = 0 in float32, and at α = 1 in float64, with α's gradient."""
    converted = inhibited(copy.deepcopy(stock), alpha=0.0)
    with torch.no_grad():
        before = features(stock, images)
        torch.testing.assert_close(features(converted, images), before, atol=1e-5, rtol=1e-5)
    stock.double().requires_grad_(False), converted.double().requires_grad_(False)
    for alpha in alphas(converted):
        nn.init.ones_(alpha).requires_grad_()
    shared = torch.ones((), dtype=torch.float64, requires_grad=True)
    with softmax_replaced_by_formula(shared):
        expected = features(stock, images.double().requires_grad_())
    actual = features(converted, images.double())

    assert (expected - before).abs().max() > 1e-4
    torch.testing.assert_close(actual, expected, atol=1e-6, rtol=1e-6)  # Some take their softmax in float32.
    gradients = torch.cat(torch.autograd.grad(actual.square().sum(), alphas(converted)))
    assert gradients.ne(0).all()
    torch.testing.assert_close(
        gradients.sum(), *torch.autograd.grad(expected.square().sum(), shared), atol=0, rtol=1e-4
    )


@pytest.mark.cross_section
@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_equals_the_original_and_the_formula(name, images):
    assert_is_the_formula(build_family(name), images)


@pytest.mark.parametrize("name", ["timm ViT", "timm Swin", "timm PVT"])
def test_timm_without_fused_attention(name, images):
    stock = build_family(name)
    for layer in stock.modules():
        layer.fused_attn = False
    assert_is_the_formula(stock, images)


@pytest.mark.parametrize(("name", "sizes", "refused"), TIMM_SAMPLE, ids=[entry[0] for entry in TIMM_SAMPLE])
def test_a_timm_model_is_right_or_refused_by_name(name, sizes, refused):
    torch.manual_seed(0)
    build = partial(timm.create_model, name) if name.islower() else getattr(timm.models, name)
    stock, images = build(num_classes=4, **sizes).eval(), torch.randn(1, 3, *[sizes.get("img_size", 64)] * 2)
    if refused:
        with pytest.raises(InputError, match=refused):
            inhibited(stock)(images)
        return
    for weight in stock.parameters():  # Layer scales and heads start at almost nothing, which would hide attention.
        nn.init.normal_(weight, std=weight[0].numel() ** -0.5 * (1 if weight.dim() > 1 else 0.7))
    assert_is_the_formula(stock, images)


@pytest.mark.parametrize("name", ["timm Swin", "torchvision ViT", "mmseg BEiT", "timm SAM 2"])
def test_signed_weights_with_an_alpha_for_each_head(name, images):
    stock = build_family(name).double()
    converted = inhibited(copy.deepcopy(stock), per_head=True, rectify=False)
    by_heads = {len(alpha): torch.linspace(0.2, 0.9, len(alpha)).double() for alpha in alphas(converted)}
    for alpha in alphas(converted):
        alpha.data.copy_(by_heads[len(alpha)])
    with softmax_replaced_by_formula(by_heads.get, rectify=False):
        expected = features(stock, images.double())
    torch.testing.assert_close(features(converted, images.double()), expected)


class Attention(nn.Module):
    """Takes the keys to hide in each of the ways that models do."""

    num_heads = 2

    def forward(self, q, k, v, hidden, number, way):
        addend = torch.zeros(hidden.shape).masked_fill(hidden, number)
        if way == "fused":
            return F.scaled_dot_product_attention(q, k, v, addend)
        scores = torch.einsum("bhqd,bhkd->bhqk", [q, k]) / 2
        if way == "added":
            scores = addend + scores
        elif way == "added in place":
            scores += addend
        elif way == "filled":
            scores = scores.masked_fill(hidden, number)
        else:
            scores = torch.where(hidden, min(number, -1e4), scores)
        return torch.softmax(scores, dim=3).matmul(v)


@pytest.mark.cross_section
@pytest.mark.parametrize("way", ["fused", "added", "added in place", "filled", "chosen"])
@settings(max_examples=10)
@given(number=st.sampled_from([-100.0, -1e4, -1e9, torch.finfo().min, -torch.inf]), seed=st.integers(0, 99))
def test_a_large_negative_number_stays_a_mask_and_a_low_score_stays_a_score(way, number, seed):
    torch.manual_seed(seed)
    q, k, v = torch.randn(3, 2, 2, 5, 4).unbind()
    q = q * torch.tensor([60, 1]).view(2, 1, 1, 1)
    hidden = (torch.rand(5, 5) < 0.5).fill_diagonal_(False)
    actual = inhibited(Attention(), rectify=False)(q, k, v, hidden, number, way)
    expected = formula(q.double(), k.double(), v.double(), 1.0, rectify=False, mask=~hidden)
    torch.testing.assert_close(actual.double(), expected, atol=1e-4, rtol=0)


@pytest.mark.cross_section
@given(
    st.booleans(), st.booleans(), st.booleans(), st.sampled_from([{}, {"add_bias_kv": True}, {"kdim": 6, "vdim": 6}])
)
def test_multihead_attention_with_its_options(batch_first, need_weights, padded, options):
    torch.manual_seed(0)
    stock = nn.MultiheadAttention(8, 2, batch_first=batch_first, **options).eval()
    query, memory = torch.randn(3, 3, 8), torch.randn(3, 3, stock.kdim)
    call = dict(need_weights=need_weights, attn_mask=-1e4 * torch.ones(3, 3).triu(2))
    call["key_padding_mask"] = torch.tensor([[0, -1e9, 0]] * 3) if padded else None
    actual = inhibited(copy.deepcopy(stock), rectify=False)(query, memory, memory, **call)
    with softmax_replaced_by_formula(1.0, rectify=False):
        torch.testing.assert_close(actual, stock(query, memory, memory, **call))


@pytest.mark.cross_section
@torch.no_grad()
def test_pytorchs_encoder_does_not_fall_back_on_its_fused_kernel():
    stock = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    tokens, padding = torch.randn(2, 4, 8), torch.tensor([[0, 0, 0, 1], [0, 0, 0, 0]]).bool()
    actual = inhibited(copy.deepcopy(stock))(tokens, src_key_padding_mask=padding)
    with softmax_replaced_by_formula(1.0):
        torch.testing.assert_close(actual, stock(tokens, src_key_padding_mask=padding))


def test_it_touches_only_the_model_given_even_after_an_error(images):
    other, converted = build_family("timm ViT"), build_family("timm ViT")
    before, keys = other(images), set(converted.state_dict())
    inhibited(converted).load_state_dict(other.state_dict())
    with pytest.raises(RuntimeError):
        converted.blocks[0].attn(torch.ones(1, 2, 3))
    assert torch.equal(other(images), before)
    assert isinstance(converted.blocks[0].attn, type(other.blocks[0].attn))
    assert {key for key in converted.state_dict() if ".rule." not in key} == keys


@pytest.mark.cross_section
@pytest.mark.parametrize("name", ["timm DINOv2", "torchvision ViT", "Hugging Face ViT", "mmseg BEiT"])
def test_copies_and_pickles_have_an_alpha_of_their_own(name, images):
    converted = inhibited(build_family(name), alpha=0.7)
    expected = features(converted, images)
    twins = copy.deepcopy(converted), pickle.loads(pickle.dumps(converted))
    for alpha in alphas(converted):
        nn.init.zeros_(alpha)
    assert all(torch.equal(features(twin, images), expected) for twin in twins)


@pytest.mark.cross_section
@pytest.mark.parametrize("name", ["timm Swin", "timm Swin V2", "torchvision ViT"])
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_recomputes_inhibited_attention(name, reentrant, images):
    plain, checkpointed = (inhibited(build_family(name)) for _ in range(2))
    plain(images).sum().backward()
    checkpoint(checkpointed, images.requires_grad_(), use_reentrant=reentrant).sum().backward()
    torch.testing.assert_close([p.grad for p in checkpointed.parameters()], [p.grad for p in plain.parameters()])


@pytest.mark.parametrize("name", ["timm EVA", "timm Swin V2", "torchvision ViT"])
def test_autocast(name, images):
    converted = inhibited(build_family(name))
    with torch.autocast("cpu", torch.bfloat16):
        output = converted(images)
    output.sum().backward()
    assert (output - converted(images)).norm() < 0.1 * output.norm()
    assert all(alpha.grad.isfinite().all() for alpha in alphas(converted))


def test_torch_compile_keeps_the_rule(images):
    converted = inhibited(build_family("timm ViT"))
    torch.testing.assert_close(features(torch.compile(converted, backend="eager"), images), features(converted, images))


class Similarity(nn.Module):
    def forward(self, x):
        return (x @ x.mT).softmax(-1)


class MapOnlyAttention(Similarity):
    pass


class FlashAttention(nn.Module):
    def forward(self, x):
        return self.flash_attn_func(x)


class SwitchedOffAttention(nn.Module):
    def forward(self, x, enabled=False):
        return F.scaled_dot_product_attention(x, x, x) if enabled else x


@pytest.mark.parametrize("kind", [Similarity, FlashAttention])
def test_a_refused_model_stays_as_it_was(kind):
    model = nn.ModuleDict({"good": nn.MultiheadAttention(4, 2), "bad": kind()})
    with pytest.raises(InputError, match=rf"bad \({kind.__name__}\) can't be converted"):
        inhibited(model)
    assert not alphas(model)


@pytest.mark.parametrize("kind", [MapOnlyAttention, SwitchedOffAttention])
def test_a_layer_that_turns_out_not_to_attend_is_refused_when_it_runs(kind):
    with pytest.raises(InputError, match=rf"0 \({kind.__name__}\) can't be converted"):
        inhibited(nn.Sequential(kind()))(torch.ones(1, 1, 2, 2))


def test_per_head_is_refused_where_heads_could_be_mistaken_for_windows():
    hiera = timm.create_model("hiera_tiny_224", img_size=64, embed_dim=8, stages=(1, 1, 1, 1))
    with pytest.raises(InputError, match="per_head needs"):
        inhibited(hiera, per_head=True)(torch.ones(1, 3, 64, 64))


WITHOUT_MMENGINE = """
import pickle, sys, torch
sys.modules["mmengine"] = None
from sam_isa_plugins.models import inhibited

torch.distributed.init_process_group("gloo", "file://" + sys.argv[1] + "/group", rank=0, world_size=1)
with open(sys.argv[1] + "/layer.pickle", "rb") as file:
    model = torch.nn.Sequential(pickle.load(file), inhibited(torch.nn.TransformerEncoderLayer(8, 2, 8)))
wrapped = torch.nn.parallel.DistributedDataParallel(model)
for step in range(2):  # DDP finds an unused parameter in the second.
    wrapped(torch.randn(3, 2, 8))[..., 0].sum().backward()
assert all(layer.self_attn.rule.alpha.grad != 0 for layer in model)
"""


def test_a_new_process_without_mmengine_unpickles_converts_and_trains_under_ddp(tmp_path):
    (tmp_path / "layer.pickle").write_bytes(pickle.dumps(inhibited(nn.TransformerEncoderLayer(8, 2, 8))))
    subprocess.run([sys.executable, "-c", WITHOUT_MMENGINE, tmp_path], check=True)


def test_alpha_and_its_rule_survive_save_pretrained(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = dict(hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=8, image_size=32)
    stock = transformers.ViTForImageClassification(transformers.ViTConfig(**sizes, initializer_range=0.5))
    model, image = inhibited(stock, per_head=True, rectify=False, only="*.1").eval(), torch.randn(1, 3, 32, 32)
    (alpha,) = (parameter for name, parameter in model.named_parameters() if name.endswith("alpha"))
    alpha.data = torch.tensor([0.3, 1.7])
    copy.deepcopy(model).save_pretrained(tmp_path)

    again = inhibited(transformers.AutoModelForImageClassification.from_pretrained(tmp_path))
    torch.testing.assert_close(again(image).logits, model(image).logits)
    headless = inhibited(transformers.AutoModel.from_pretrained(tmp_path))
    torch.testing.assert_close(headless(image).last_hidden_state, model.vit(image).last_hidden_state)
    assert not torch.allclose(transformers.AutoModel.from_pretrained(tmp_path)(image)[0], headless(image)[0])
