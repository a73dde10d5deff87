"""A tiny SAM built from Meta's own classes, and small data sets that it can learn."""

from functools import partial

import numpy as np
import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file
from segment_anything.modeling import ImageEncoderViT, MaskDecoder, PromptEncoder, Sam, TwoWayTransformer

TINY_ARCH = dict(width=64, depth=2, heads=2, window=3, global_blocks=(1,))


def meta_sam(arch=TINY_ARCH, size=1024):
    encoder = ImageEncoderViT(
        img_size=size,
        embed_dim=arch["width"],
        depth=arch["depth"],
        num_heads=arch["heads"],
        window_size=arch["window"],
        global_attn_indexes=arch["global_blocks"],
        use_rel_pos=True,
        norm_layer=partial(torch.nn.LayerNorm, eps=1e-6),
    )
    transformer = TwoWayTransformer(depth=2, embedding_dim=256, num_heads=8, mlp_dim=2048)
    prompts = PromptEncoder(256, (size // 16, size // 16), (size, size), mask_in_chans=16)
    return Sam(encoder, prompts, MaskDecoder(transformer_dim=256, transformer=transformer)).eval()


def tiny_sam_state(seed):
    return _drawn_like(meta_sam().state_dict(), seed)


def write_tiny_vit(path):
    """Weights for timm's `test_vit`."""
    import timm

    save_file(_drawn_like(timm.create_model("test_vit").state_dict(), seed=0), path)
    return path


def _drawn_like(shapes, seed):
    """The same on every version of PyTorch, which its own initialisers don't promise."""
    generator = np.random.RandomState(seed)
    state = {}
    for key, tensor in sorted(shapes.items()):
        values = generator.uniform(-1, 1, tensor.shape)
        if tensor.ndim == 1:
            values = 0.1 * values + key.endswith("weight")
        elif "gaussian" not in key:
            values = values / np.sqrt(tensor[0].numel())
        state[key] = torch.from_numpy(values).float()
    return state


def meta_logits(sam, embedding):
    """Meta's decoder on one image without prompts, at a quarter of the input's size."""
    sparse, dense = sam.prompt_encoder(points=None, boxes=None, masks=None)
    masks, _ = sam.mask_decoder(embedding, sam.prompt_encoder.get_dense_pe(), sparse, dense, multimask_output=False)
    return masks


COLOURS = [(30, 30, 30), (230, 40, 40), (40, 230, 40), (40, 40, 230), (230, 230, 40), (40, 230, 230)]


def write_shapes(root, count, values=(0, 255), seed=0):
    """Pairs of differing sizes in `root`/images and `root`/masks, in which each class has a colour of its own."""
    generator = np.random.RandomState(seed)
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True)
    for index in range(count):
        width, height = (int(side) for side in generator.randint(56, 80, 2))
        image = Image.new("RGB", (width, height), COLOURS[0])
        mask = Image.new("L" if isinstance(values[0], int) else "RGB", (width, height), values[0])
        for half in range(2):
            label = 1 + (2 * index + half) % (len(values) - 1)
            left, top = half * width // 2 + generator.randint(0, 5), generator.randint(0, height - 36)
            box = (left, top, left + width // 2 - 6, top + 35)
            ImageDraw.Draw(image).rectangle(box, COLOURS[label])
            ImageDraw.Draw(mask).rectangle(box, values[label])
        image.save(root / "images" / f"{index:03}.png")
        mask.save(root / "masks" / f"{index:03}.png")
    return root
