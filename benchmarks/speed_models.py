"""Whole models for speed.py, built from their shipped configs, on random weights and inputs."""

from dataclasses import dataclass
from typing import Any

import timm
import torch
from mmengine.config import ConfigDict
from mmengine.logging import MMLogger
from mmengine.registry import MODELS, init_default_scope
from mmengine.structures import InstanceData, PixelData
from speed_workloads import Step, Workload, training_step, use_plain_layers
from torch import Tensor, nn

from sam_isa_plugins.engine import load_config
from sam_isa_plugins.engine.machine.choice import Machine
from sam_isa_plugins.models.encoders.frozen_base import RANDOM
from sam_isa_plugins.models.encoders.timm_trunks import shape_of
from sam_isa_plugins.models.tuning.lora import merge_lora

DINOV2_S, DINOV2_B = (f"vit_{size}_patch14_reg4_dinov2.lvd142m" for size in ("small", "base"))


class PeftEncoder(nn.Module):
    """The default's encoder as timm and peft make it: LoRA and trained norms in the later half of a frozen ViT."""

    def __init__(self, arch: str, rank: int) -> None:
        import peft

        super().__init__()
        trunk, shape = timm.create_model(arch, num_classes=0, dynamic_img_size=True), shape_of(arch)
        tuned = "|".join(map(str, range(shape.depth // 2, shape.depth)))
        layers = rf"blocks\.({tuned})\.(attn\.qkv|attn\.proj|mlp\.fc1|mlp\.fc2)"
        self.model = peft.get_peft_model(trunk, peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=layers))
        self.taken = list(shape.stage_ends)
        for block in trunk.blocks[shape.depth // 2 :]:
            block.norm1.requires_grad_()
            block.norm2.requires_grad_()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return images, *self.model.forward_intermediates(images, self.taken, intermediates_only=True)


@dataclass(frozen=True, kw_only=True)
class DefaultModel(Workload):
    """`finetune`'s default. The peer has the same head and losses on a `PeftEncoder`. Inference merges LoRA in both."""

    arch: str = DINOV2_S
    size: int = 280
    batch: int = 4
    train: bool = True

    def model(self) -> Any:
        from sam_isa_plugins.finetune.recipes import recipe_for  # Other workloads are measured without mmseg.

        recipe = recipe_for(f"timm:{self.arch}")
        config = ConfigDict(recipe.parts(RANDOM))
        config.decode_head.update(recipe.class_head(RANDOM, (0.5, 0.5), tiled=False))
        init_default_scope("mmseg")
        model = MODELS.build(config)
        if self.peer:
            use_plain_layers(model.decode_head)
            model.backbone = PeftEncoder(self.arch, config.backbone.lora)
        return model

    def prepare(self, device: torch.device) -> Step:
        model = self.model().train(self.train)
        from mmseg.structures import SegDataSample

        if not self.train and self.peer:
            model.backbone.model = model.backbone.model.merge_and_unload()
        elif not self.train:
            merge_lora(model)
        is_placed_in_half = self.bf16 and not self.peer
        Machine(device, torch.bfloat16 if is_placed_in_half else torch.float32).place(model)
        images = torch.randn(self.batch, 3, self.size, self.size, device=device)
        if not self.train:  # Like `predict`, ours then runs only its encoder in half precision.
            autocast = torch.autocast(device.type, torch.bfloat16, enabled=self.bf16 and self.peer)
            return torch.inference_mode()(autocast(lambda: model(images, mode="tensor")))
        samples = [SegDataSample(gt_sem_seg=PixelData(data=(image[:1] > 0).long())) for image in images]
        loss = self.autocast(device)(lambda: model.parse_losses(model(images, samples, mode="loss"))[0])
        return training_step(model, loss)


@dataclass(frozen=True, kw_only=True)
class Detector(Workload):
    """A training step of ISA-DINO. The peer is mmdet's DINO with the same backbone and neck, on PyTorch's products."""

    shape: tuple[int, int] = (480, 640)
    batch: int = 1
    options: tuple[tuple[str, Any], ...] = ()  # for the config

    def prepare(self, device: torch.device) -> Step:
        MMLogger.get_instance("speed", log_level="WARNING")
        config = load_config("isa-dino_vit-s_8xb2-12e_coco", dict(self.options)).model
        config.backbone.init_cfg = None
        from mmdet.structures import DetDataSample

        init_default_scope("mmdet")
        model = MODELS.build(config | {"type": "DINO"} if self.peer else config)
        model.init_weights()
        if self.peer:
            use_plain_layers(model)
        height, width = self.shape
        boxes = torch.tensor([[0.1, 0.1, 0.4, 0.5], [0.3, 0.4, 0.9, 0.8]]) * torch.tensor([width, height] * 2)
        truth = InstanceData(bboxes=boxes, labels=torch.arange(len(boxes)))
        samples = [DetDataSample(metainfo={"img_shape": self.shape}, gt_instances=truth) for _ in range(self.batch)]
        images = list(torch.randint(256, (self.batch, 3, height, width)))
        data = model.to(device).data_preprocessor({"inputs": images, "data_samples": samples})
        return training_step(model, self.autocast(device)(lambda: model.parse_losses(model(**data, mode="loss"))[0]))
