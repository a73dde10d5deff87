"""A Vision Transformer. SAM's encoder, ViT, DeiT and the detector's backbone are this with other settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torchvision.ops import StochasticDepth

from ...allocator import return_freed_memory
from ...errors import InputError
from ...ops import use_fast_products
from ...ops.attention.exportable import is_exporting
from ...ops.products.linear_layers import cpu_autocast_dtype
from ..isa.rules import RuleConfig, build_rule
from .attention import Attention, Grid

NORM_EPS = 1e-6
# glibc gets every block of 32 MiB or more afresh from the kernel, and faulting its pages in costs more than the GELU.
# So on a CPU the MLP takes as many tokens at a time as have this many hidden values.
CPU_HIDDEN_VALUES = 2**22


@dataclass(frozen=True)
class Architecture:
    """With `window` > 0, all blocks but `global_blocks` attend within squares of that side."""

    width: int
    depth: int
    heads: int
    patch_size: int = 16
    mlp_ratio: float = 4.0
    window: int = 0
    global_blocks: Sequence[int] = ()

    def window_of(self, block_index: int) -> int:
        return 0 if block_index in self.global_blocks else self.window

    def block_indices(self, indices: int | Sequence[int]) -> tuple[int, ...]:
        """The same blocks, with negative indices counted from the front."""
        listed = [indices] if isinstance(indices, int) else list(indices)
        if not listed or not all(-self.depth <= index < self.depth for index in listed):
            raise InputError(f"out_indices={indices!r} must name some of the {self.depth} blocks")
        return tuple(index % self.depth for index in listed)


@dataclass(frozen=True)
class Positions:
    """Learned tables are stored for `grid`, and resized for any other."""

    grid: Grid
    absolute: Literal["learned", "sincos"] = "learned"
    relative: bool = False


class PatchEmbedding(nn.Module):
    def __init__(self, width: int, patch_size: int) -> None:
        super().__init__()
        self.patch_size = patch_size
        self.proj = nn.Conv2d(3, width, patch_size, stride=patch_size)

    def forward(self, images: Tensor) -> tuple[Tensor, Grid]:
        """(batch, rows · columns, width) and the grid. Images are padded below and right to whole patches."""
        height, width = images.shape[-2:]
        patches = self.proj(F.pad(images, (0, -width % self.patch_size, 0, -height % self.patch_size)))
        return patches.flatten(2).transpose(1, 2).contiguous(), (patches.shape[2], patches.shape[3])


class Mlp(nn.Module):
    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, hidden_width)
        self.fc2 = nn.Linear(hidden_width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        if is_exporting() or not tokens.is_cpu:
            return self._transform(tokens)
        pieces = -(-tokens.shape[0] * tokens.shape[1] * self.fc1.out_features // CPU_HIDDEN_VALUES)
        if pieces <= 1:
            return self._transform(tokens)
        return torch.cat([self._transform(piece) for piece in tokens.flatten(0, 1).chunk(pieces)]).view(tokens.shape)

    def _transform(self, tokens: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(tokens)))


class Block(nn.Module):
    def __init__(self, width: int, attention: Attention, mlp_ratio: float, drop_path_rate: float) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps=NORM_EPS)
        self.attn = attention
        self.norm2 = nn.LayerNorm(width, eps=NORM_EPS)
        self.mlp = Mlp(width, int(width * mlp_ratio))
        self.drop_path = StochasticDepth(drop_path_rate, "row") if drop_path_rate else nn.Identity()

    def forward(self, tokens: Tensor, grid: Grid) -> Tensor:
        tokens = _added(tokens, self.drop_path(self.attn(self.norm1(_rounded(tokens)), grid)))
        return _added(tokens, self.drop_path(self.mlp(self.norm2(_rounded(tokens)))))


def _added(tokens: Tensor, branch: Tensor) -> Tensor:
    """On a CPU, a sum of two precisions allocates a widened copy and then the result. Here the copy is the result."""
    if tokens.is_cpu and (tokens.dtype, branch.dtype) == (torch.float32, torch.bfloat16):
        return branch.float().add_(tokens)
    return tokens + branch


def _rounded(tokens: Tensor) -> Tensor:
    """Rounds the tokens before the norm, and not after it as autocast would. That halves what the norm keeps."""
    return tokens.to(torch.bfloat16) if tokens.is_cpu and cpu_autocast_dtype(tokens) == torch.bfloat16 else tokens


class ViT(BaseModule):
    """The trunk, in three steps that a backbone's `forward` calls: `patch_embed`, `add_positions`, `run_blocks`."""

    def __init__(
        self,
        architecture: Architecture,
        positions: Positions,
        *,
        attention: RuleConfig = "softmax",
        class_token: bool = False,
        drop_path_rate: float = 0.0,
        attention_dropout: float = 0.0,
        with_cp: bool = False,
        init_cfg: Any = None,
    ) -> None:
        super().__init__(init_cfg)
        if class_token and (architecture.window or positions.relative):
            raise InputError(
                "a class token has no place in the grid, so it can't go with windows or relative positions"
            )
        self.architecture = architecture
        self.positions = positions
        self.with_cp = with_cp
        width, depth, heads = architecture.width, architecture.depth, architecture.heads

        self.patch_embed = PatchEmbedding(width, architecture.patch_size)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width)) if class_token else None
        if positions.absolute == "learned":
            count = class_token + positions.grid[0] * positions.grid[1]
            self.pos_embed = nn.Parameter(torch.zeros(1, count, width))

        self.blocks = nn.ModuleList()
        for index in range(depth):
            rule = build_rule(attention, heads=heads, head_width=width // heads, block_index=index)
            window = architecture.window_of(index)
            relative_grid = ((window, window) if window else positions.grid) if positions.relative else None
            layer = Attention(
                width, heads, rule, window=window, relative_grid=relative_grid, dropout_p=attention_dropout
            )
            self.blocks.append(Block(width, layer, architecture.mlp_ratio, drop_path_rate * index / max(depth - 1, 1)))
        use_fast_products(self)

    def add_positions(self, patches: Tensor, grid: Grid) -> Tensor:
        """Adds the absolute positions, and puts the class token in front where there is one."""
        class_token: Tensor | None = self.cls_token
        if self.positions.absolute == "sincos":
            # In the weights' precision, as learned positions are: the sum sets that of the whole residual stream.
            dtype = self.patch_embed.proj.weight.dtype
            tokens = patches + sincos_positions(grid, patches.shape[-1], patches.device).to(dtype)
        elif class_token is None:
            tokens = patches + resize_positions(self.pos_embed, self.positions.grid, grid)
        else:
            tokens = patches + resize_positions(self.pos_embed[:, 1:], self.positions.grid, grid)
            class_token = class_token + self.pos_embed[:, :1]
        return tokens if class_token is None else torch.cat([class_token.expand(tokens.shape[0], -1, -1), tokens], 1)

    def run_blocks(
        self,
        tokens: Tensor,
        grid: Grid,
        out_indices: Sequence[int],
        prompt: Callable[[int], Tensor] | None = None,
    ) -> list[Tensor]:
        """The tokens after each block of `out_indices`. `prompt(i)` is added to the tokens before block i."""
        outputs = {}
        for index in range(max(out_indices) + 1):
            if prompt is not None:
                tokens = _added(tokens, prompt(index))
            if self.with_cp and torch.is_grad_enabled():
                # The reentrant kind gives no gradient behind a frozen stem, and DDP rejects it.
                tokens = checkpoint(_run_on_trimmed_heap, self.blocks[index], tokens, grid, use_reentrant=False)
            else:
                tokens = self.blocks[index](tokens, grid)
            if index in out_indices:
                outputs[index] = tokens
        return [outputs[index] for index in out_indices]


def _run_on_trimmed_heap(block: nn.Module, tokens: Tensor, grid: Grid) -> Tensor:
    if tokens.is_cpu:
        _trim_heap()
    return block(tokens, grid)


# A checkpointed block frees its activations, but its small graph nodes stay between them, and glibc can't reuse the
# holes. Left alone, they take back most of what checkpointing saves. The decorator keeps it out of compiled graphs.
@torch.compiler.assume_constant_result
def _trim_heap() -> bool:
    return return_freed_memory()


def to_feature_map(patches: Tensor, grid: Grid) -> Tensor:
    """(batch, rows · columns, width) to (batch, width, rows, columns)."""
    return patches.transpose(1, 2).unflatten(2, grid)


def resize_positions(table: Tensor, stored_grid: Grid, grid: Grid) -> Tensor:
    if grid == stored_grid:
        return table
    resized = F.interpolate(to_feature_map(table, stored_grid), size=grid, mode="bicubic", align_corners=False)
    return resized.flatten(2).transpose(1, 2)


def sincos_positions(grid: Grid, width: int, device: torch.device) -> Tensor:
    """(rows · columns, width), as in "Better plain ViT baselines" (arXiv:2205.01580)."""
    frequencies = 1e4 ** -torch.linspace(0, 1, width // 4, device=device)
    rows, columns = torch.meshgrid(*(torch.arange(side, device=device) for side in grid), indexing="ij")
    y, x = rows.reshape(-1, 1) * frequencies, columns.reshape(-1, 1) * frequencies
    return torch.cat([x.sin(), x.cos(), y.sin(), y.cos()], 1)
