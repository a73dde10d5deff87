"""The work that speed.py times, ours and its peers', on random weights and inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import timm
import torch
from mmengine.logging import MMLogger
from mmengine.registry import MODELS
from segment_anything.modeling import ImageEncoderViT
from torch import Tensor, nn
from torch.nn import functional as F

from sam_isa_plugins import compat
from sam_isa_plugins.models import ISAViT, SAMAdapterViT, inhibited
from sam_isa_plugins.models.decoders.sam import PromptFreeDecoder
from sam_isa_plugins.models.encoders import isa_vit
from sam_isa_plugins.models.encoders import sam as sam_adapter_vit
from sam_isa_plugins.models.encoders.frozen_base import RANDOM
from sam_isa_plugins.models.tuning.adapter import Adapter
from sam_isa_plugins.models.vit.trunk import NORM_EPS, Architecture
from sam_isa_plugins.ops import inhibited_attention, use_fast_products

Step = Callable[[], object]


@dataclass(frozen=True, kw_only=True)
class Workload:
    peer: bool = False
    bf16: bool = False

    def prepare(self, device: torch.device) -> Step:
        raise NotImplementedError

    def flops(self) -> float | None:
        """Of the matrix products that the result needs: recomputation and padded queries don't count."""
        return None

    def autocast(self, device: torch.device) -> torch.autocast:
        return torch.autocast(device.type, torch.bfloat16, enabled=self.bf16)


class AdapterOnMetasEncoder(nn.Module):
    """The baseline: the same adapter between `segment_anything`'s own frozen blocks."""

    def __init__(self, architecture: Architecture, size: int) -> None:
        super().__init__()
        self.encoder = ImageEncoderViT(
            img_size=size,
            embed_dim=architecture.width,
            depth=architecture.depth,
            num_heads=architecture.heads,
            window_size=architecture.window,
            global_attn_indexes=architecture.global_blocks,
            use_rel_pos=True,
            norm_layer=partial(nn.LayerNorm, eps=NORM_EPS),
        ).requires_grad_(False)
        self.adapter = Adapter(architecture.width, architecture.depth, architecture.patch_size)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        patches = self.encoder.patch_embed(images)  # (batch, rows, columns, width)
        guidance = self.adapter(images, patches.flatten(1, 2))
        tokens = patches + self.encoder.pos_embed
        for index, block in enumerate(self.encoder.blocks):
            tokens = block(tokens + self.adapter.prompt(guidance, index).view_as(tokens))
        return (self.encoder.neck(tokens.permute(0, 3, 1, 2)),)


@dataclass(frozen=True, kw_only=True)
class SamAdapter(Workload):
    """From images to full-size logits. Training adds BCE, the backward pass and AdamW."""

    architecture: Architecture = sam_adapter_vit.ARCHITECTURES["base"]
    size: int = 1024
    batch: int = 1
    train: bool = True
    with_cp: bool = False

    def encoder(self) -> nn.Module:
        if self.peer:
            return AdapterOnMetasEncoder(self.architecture, self.size)
        trunk_dtype = "bfloat16" if self.bf16 else "float32"
        return SAMAdapterViT(vars(self.architecture), base=RANDOM, with_cp=self.with_cp, trunk_dtype=trunk_dtype)

    def prepare(self, device: torch.device) -> Step:
        encoder, decoder = self.encoder(), PromptFreeDecoder(1, RANDOM)
        model = nn.ModuleList([encoder, decoder]).to(device).train(self.train)
        if self.peer:  # Its adapter and decoder are ours, but must not run on our products.
            use_plain_layers(model)
        images = torch.randn(self.batch, 3, self.size, self.size, device=device)
        masks = (images[:, :1] > 0).float()

        @self.autocast(device)
        def logits() -> Tensor:
            return F.interpolate(decoder(*encoder(images)).float(), self.size, mode="bilinear")

        if not self.train:
            return torch.no_grad()(logits)
        return training_step(model, lambda: F.binary_cross_entropy_with_logits(logits(), masks))

    def flops(self) -> float:
        layers, attention = _block_flops(self.architecture, (self.size // self.architecture.patch_size) ** 2)
        # Frozen layers need the gradient of their input only; attention needs those of both factors.
        return self.batch * (2 * layers + 3 * attention if self.train else layers + attention)


@dataclass(frozen=True, kw_only=True)
class Classifier(Workload):
    """A training step of ISA-ViT at 224×224. The peer is timm's plain ViT, on PyTorch's flash attention."""

    architecture: Architecture = isa_vit.ARCHITECTURES["small"]
    batch: int

    def prepare(self, device: torch.device) -> Step:
        width, depth, heads = self.architecture.width, self.architecture.depth, self.architecture.heads
        if self.peer:
            backbone = timm.models.VisionTransformer(embed_dim=width, depth=depth, num_heads=heads, num_classes=0)
        else:
            backbone = ISAViT({"width": width, "depth": depth, "heads": heads})
        head = nn.Linear(width, 1000)
        images = torch.randn(self.batch, 3, 224, 224, device=device)
        labels = torch.randint(1000, (self.batch,), device=device)

        @self.autocast(device)
        def loss() -> Tensor:
            return F.cross_entropy(head(backbone(images) if self.peer else backbone(images)[0]), labels)

        return training_step(nn.ModuleList([backbone, head]).to(device), loss)

    def flops(self) -> float:
        return 3 * self.batch * sum(_block_flops(self.architecture, 197))


STOCK_BACKBONES = {
    "Swin-T": {"type": "mmseg.SwinTransformer"},
    "MiT-B0": {
        "type": "mmseg.MixVisionTransformer",
        "embed_dims": 32,
        "num_layers": [2] * 4,
        "num_heads": [1, 2, 5, 8],
    },
}


@dataclass(frozen=True, kw_only=True)
class InhibitedBackbone(Workload):
    """A training step of one of mmseg's backbones. The peer is the stock one, on our products if `same_products`."""

    name: str
    size: int = 512
    batch: int = 2
    same_products: bool = False

    def prepare(self, device: torch.device) -> Step:
        compat.apply("mmseg")
        MMLogger.get_instance("speed", log_level="WARNING")
        backbone = MODELS.build(STOCK_BACKBONES[self.name])
        if not self.peer:
            inhibited(backbone)
        elif self.same_products:
            use_fast_products(backbone)
        images = torch.randn(self.batch, 3, self.size, self.size, device=device)
        loss = self.autocast(device)(lambda: sum((stage - 1).square().mean() for stage in backbone(images)))
        return training_step(backbone.to(device), loss)


@dataclass(frozen=True, kw_only=True)
class InhibitedAttention(Workload):
    """Forward and backward, for one image with ViT-S's heads. The peer is the plain formula."""

    tokens: int
    heads: int = 6
    width: int = 64

    def prepare(self, device: torch.device) -> Step:
        dtype = torch.bfloat16 if self.bf16 else torch.float32
        q, k, v, upstream = torch.randn(4, 1, self.heads, self.tokens, self.width, device=device, dtype=dtype)
        leaves = [tensor.requires_grad_() for tensor in (q, k, v, torch.ones((), device=device))]
        attend = plain_formula if self.peer else inhibited_attention
        return lambda: torch.autograd.grad(attend(*leaves), leaves, upstream)

    def flops(self) -> float:
        return 3 * 4 * self.heads * self.tokens**2 * self.width


@dataclass(frozen=True, kw_only=True)
class MatrixProduct(Workload):
    """The yardstick: products that fit the cache on a CPU, and large ones on a GPU."""

    side: int
    count: int = 16
    packed: bool = False  # oneDNN with one factor laid out for it beforehand, which is its best case

    def prepare(self, device: torch.device) -> Step:
        dtype = torch.bfloat16 if self.bf16 else torch.float32
        left, right = torch.randn(2, self.side, self.side, device=device, dtype=dtype)
        if not self.packed:
            return lambda: [F.linear(left, right).shape for _ in range(self.count)]
        right, multiply = torch.ops.mkldnn._reorder_linear_weight(right, self.side), torch.ops.mkldnn._linear_pointwise
        return lambda: [multiply(left, right, None, "none", [], "").shape for _ in range(self.count)]

    def flops(self) -> float:
        return 2 * self.side**3 * self.count


def plain_formula(q: Tensor, k: Tensor, v: Tensor, alpha: Tensor) -> Tensor:
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    return (scores.softmax(-1) - alpha * (-scores).softmax(-1)).relu() @ v


def use_plain_layers(model: nn.Module) -> None:
    """Undoes `use_fast_products`, for the parts of a peer that are ours."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.__class__ = nn.Linear


def training_step(model: nn.Module, loss: Callable[[], Tensor]) -> Step:
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=2e-4)

    def step() -> Tensor:
        value = loss()
        value.backward()
        optimiser.step()
        optimiser.zero_grad()
        return value.detach()

    return step


def _block_flops(architecture: Architecture, tokens: int) -> tuple[float, float]:
    """Of one image's forward pass through all blocks: the linear layers', and attention's."""
    layers = architecture.depth * 2 * tokens * (4 + 2 * architecture.mlp_ratio) * architecture.width**2
    keys = sum(architecture.window_of(index) ** 2 or tokens for index in range(architecture.depth))
    return layers, 4 * tokens * keys * architecture.width
