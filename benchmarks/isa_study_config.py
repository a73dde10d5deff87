# One run of isa_study.yaml. Start the study with isa_study.py, which makes isa_study_parts importable.
custom_imports = dict(imports=["isa_study_parts"])

steps = 800
test_pictures = 2000
draw = 0  # The runs of one draw see the same pictures.

model = dict(type="ShapeClassifier", attention="softmax")
in_order = dict(batch_size=1, sampler=dict(type="DefaultSampler", shuffle=False), collate_fn=dict(type="the_one_batch"))
train_dataloader = dict(
    dataset=dict(type="DrawnBatches", batches=steps, pictures=64, agreement=0.9, number=draw + 2), **in_order
)
test_dataloader = dict(
    dataset=dict(type="DrawnBatches", batches=1, pictures=test_pictures, agreement=0.9, number=1), **in_order
)
test_evaluator = dict(type="ScoresOfTheBatch")
test_cfg = dict()

optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=3e-3, weight_decay=0.05, foreach=True), clip_grad=dict(max_norm=1.0, foreach=True)
)
param_scheduler = [dict(type="OneCycleLR", eta_max=3e-3, total_steps=steps, pct_start=0.1, by_epoch=False)]
train_cfg = dict(by_epoch=True, max_epochs=1)
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=100),
    checkpoint=dict(type="CheckpointHook", save_optimizer=False, save_param_scheduler=False),
)
