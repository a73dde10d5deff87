optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=2e-4, weight_decay=0.01))
# Without an end of its own, the cosine follows train_cfg.max_epochs.
param_scheduler = [dict(type="CosineAnnealingLR", eta_min=1e-7, by_epoch=True, convert_to_iter_based=True)]
auto_scale_lr = dict(enable=False, base_batch_size=8)

# These benchmarks have no validation split. So the test images are scored once, after the last epoch,
# and no checkpoint is chosen by them.
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=20, val_interval=10**6)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
