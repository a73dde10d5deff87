sam_base = "hf://facebook/sam-vit-base"
model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(
        type="SegDataPreProcessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        size_divisor=1,  # No padding: the pipeline gives all images one size.
    ),
    backbone=dict(
        type="SAMAdapterViT",
        arch="base",
        base=sam_base,
        adapter=dict(
            guides=[dict(type="PatchEmbeddingGuide", weight=1.0), dict(type="HighFrequencyGuide", weight=1.0)]
        ),
        with_cp=False,
    ),
    decode_head=dict(
        type="SAMDecoderHead",
        base=sam_base,
        num_classes=2,
        # Over the head's logits (0, z), cross-entropy is the paper's BCE.
        loss_decode=[dict(type="CrossEntropyLoss", avg_non_ignore=True), dict(type="SoftIoULoss")],
    ),
    test_cfg=dict(mode="whole"),
)
