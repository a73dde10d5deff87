"""The untuned baseline against Meta's own prompt encoder and decoder."""

import pytest
import torch
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData

from sam_isa_plugins.seg.prompted import PromptedSAM
from support.sam import TINY_ARCH, meta_sam


@pytest.mark.parametrize(("prompt", "box"), [("image", [0, 0, 1024, 1024]), ("object", [128, 256, 640, 768])])
def test_it_gives_metas_mask_for_the_same_box(prompt, box, tiny_base):
    from mmseg.structures import SegDataSample

    init_default_scope("mmseg")
    backbone = dict(type="SAMAdapterViT", arch=TINY_ARCH, base=tiny_base)
    ours, theirs = PromptedSAM(backbone, dict(base=tiny_base), prompt).eval(), meta_sam()
    theirs.load_state_dict(torch.load(tiny_base))
    truth = torch.zeros(1, 4, 8, dtype=torch.long)
    truth[0, 1:3, 1:5] = 1
    sample = SegDataSample(gt_sem_seg=PixelData(data=truth))
    image = torch.randn(1, 3, 128, 128, generator=torch.Generator().manual_seed(0))

    with torch.no_grad():
        embedding = ours.backbone(image)[-1]
        sparse, dense = theirs.prompt_encoder(None, torch.tensor([box], dtype=torch.float32), None)
        positions = theirs.prompt_encoder.pe_layer((8, 8))[None]
        expected, _ = theirs.mask_decoder(embedding, positions, sparse, dense[..., :8, :8], multimask_output=False)
        logits = ours(image, [sample], mode="tensor")
    torch.testing.assert_close(logits[:, 1:], torch.nn.functional.interpolate(expected, 128, mode="bilinear"))
    assert not [name for name, _ in ours.named_parameters() if "adapter" in name]
