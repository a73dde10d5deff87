feed_forward = dict(embed_dims=256, feedforward_channels=2048, ffn_drop=0.0)
deformable_attention = dict(embed_dims=256, num_levels=4, dropout=0.0)

model = dict(
    type="ISADINO",
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=16,
    ),
    backbone=dict(
        type="ISAViT",
        arch="small",
        attention="inhibited",
        out_type="featmap",
        window_size=14,  # Blocks 2, 5, 8 and 11 stay global.
        drop_path_rate=0.1,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/deit_small_patch16_224.fb_in1k"),
    ),
    neck=dict(type="SimpleFeaturePyramid", in_channels=384, out_channels=256, strides=(8, 16, 32, 64)),
    # From here on, the settings of mmdet's four-scale DINO.
    num_queries=900,
    with_box_refine=True,
    as_two_stage=True,
    positional_encoding=dict(num_feats=128, normalize=True, offset=0.0, temperature=20),
    encoder=dict(num_layers=6, layer_cfg=dict(self_attn_cfg=deformable_attention, ffn_cfg=feed_forward)),
    decoder=dict(
        num_layers=6,
        return_intermediate=True,
        post_norm_cfg=None,
        layer_cfg=dict(
            self_attn_cfg=dict(embed_dims=256, num_heads=8, dropout=0.0),
            cross_attn_cfg=deformable_attention,
            ffn_cfg=feed_forward,
        ),
    ),
    bbox_head=dict(
        type="DINOHead",
        num_classes=80,
        sync_cls_avg_factor=True,
        loss_cls=dict(type="FocalLoss", use_sigmoid=True, gamma=2.0, alpha=0.25, loss_weight=1.0),
        loss_bbox=dict(type="L1Loss", loss_weight=5.0),
        loss_iou=dict(type="GIoULoss", loss_weight=2.0),
    ),
    dn_cfg=dict(label_noise_scale=0.5, box_noise_scale=1.0, group_cfg=dict(dynamic=True, num_dn_queries=100)),
    train_cfg=dict(
        assigner=dict(
            type="HungarianAssigner",
            match_costs=[
                dict(type="FocalLossCost", weight=2.0),
                dict(type="BBoxL1Cost", weight=5.0, box_format="xywh"),
                dict(type="IoUCost", iou_mode="giou", weight=2.0),
            ],
        )
    ),
    test_cfg=dict(max_per_img=300),
)
