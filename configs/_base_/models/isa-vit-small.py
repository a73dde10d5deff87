# As in "Better plain ViT baselines" (arXiv:2205.01580): average pooling and fixed sin-cos positions.
model = dict(
    type="ImageClassifier",
    backbone=dict(type="ISAViT", arch="small", attention="inhibited", out_type="avg_featmap", positions="sincos"),
    head=dict(type="ViTLinearHead", num_classes=1000, in_channels=384),
)
