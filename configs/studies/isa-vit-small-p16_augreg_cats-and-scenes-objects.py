# Attention on the object, in the test pictures whose background misleads.
_base_ = "isa-vit-small-p16_augreg_1xb16-20it_cats-and-scenes.py"

test_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type="CocoObjects",
        data_root=_base_.folder,
        ann_file="objects.json",
        image_root=".",
        pipeline=_base_.test_pipeline,
    )
)
test_evaluator = dict(type="AoOMetric")
