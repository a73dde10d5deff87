_base_ = "./sam-adapter.py"

# The decoder starts from nothing, so it has the full rate and Muon's steps. Those gain nothing in the encoder.
optim_wrapper = dict(
    optimizer=dict(type="MuonAdamW", lr=4e-3, betas=(0.9, 0.98)),
    paramwise_cfg=dict(
        custom_keys={
            ".lora_": dict(lr_mult=0.125, orthogonal=False),
            "backbone.adapters": dict(lr_mult=0.25, orthogonal=False),
            ".norm1.": dict(lr_mult=0.25, decay_mult=0),
            ".norm2.": dict(lr_mult=0.25, decay_mult=0),
        }
    ),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="PolyLR", power=1.0, by_epoch=True, convert_to_iter_based=True),
]
