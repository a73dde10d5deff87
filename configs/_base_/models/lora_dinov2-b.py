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
        type="TimmEncoder",
        arch="vit_base_patch14_reg4_dinov2.lvd142m",
        base="hf://timm/vit_base_patch14_reg4_dinov2.lvd142m",
        lora=16,
        train_norms=True,
        first_tuned_block=6,
        with_image=True,
        with_cp=False,
    ),
    decode_head=dict(
        type="DetailHead",
        in_channels=[768, 768, 768, 768],
        num_classes=2,
        loss_decode=[dict(type="CrossEntropyLoss", avg_non_ignore=True), dict(type="SoftIoULoss")],
    ),
    test_cfg=dict(mode="whole"),
)
