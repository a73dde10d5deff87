optim_wrapper = dict(
    constructor="ViTLayerDecayConstructor",
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=0.05),
    paramwise_cfg=dict(
        layer_decay_rate=0.75,
        flat_decay_mult=0,
        custom_keys={".cls_token": dict(decay_mult=0), ".pos_embed": dict(decay_mult=0)},
    ),
    clip_grad=dict(max_norm=1),
)
# The two multiply, and the cosine spans however many epochs are run.
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-2, end=1, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min=0, by_epoch=False),
]
train_cfg = dict(by_epoch=True, max_epochs=10)
