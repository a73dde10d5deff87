_base_ = "./lora_dinov2-b_1xb8-20e_camouflage-448x448.py"

# The adapter alone trains in the encoder: one for each of the four stages.
model = dict(
    backbone=dict(
        arch="sam2_hiera_large",
        base="hf://facebook/sam2.1-hiera-large",
        adapter=dict(zero_start=True),
        lora=0,
        train_norms=False,
        first_tuned_block=0,
    ),
    decode_head=dict(in_channels=[144, 288, 576, 1152]),
)
