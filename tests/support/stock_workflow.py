"""What someone does with stock mmseg and mmdet models. Usage: DATA OUT [MODULE_TO_IMPORT_FIRST...].

It saves all that can be seen of the results to OUT/seen.pkl. It must itself import nothing of the plugin.
"""

import argparse
import importlib
import os
import pickle
import sys
from pathlib import Path

import torch
from mmengine.config import Config
from mmengine.runner import Runner, load_checkpoint
from mmengine.runner.checkpoint import _load_checkpoint, load_from_http

FLIPS = [dict(type="RandomFlip", prob=0.0), dict(type="RandomFlip", prob=1.0)]
READ, ANNOTATE = dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")
RESNET = dict(type="ResNet", depth=18, stem_channels=4, base_channels=4)


def loader(dataset, *pipeline):
    return dict(batch_size=1, sampler=dict(type="DefaultSampler"), dataset=dict(dataset, pipeline=list(pipeline)))


def segmenter(data):
    """With one output channel, for which test-time augmentation has a way of its own."""
    dataset = dict(
        type="BaseSegDataset",
        data_root=f"{data}/shapes",
        data_prefix=dict(img_path="images", seg_map_path="masks"),
        img_suffix=".png",
        metainfo=dict(classes=("ground", "shape"), palette=[[0] * 3, [255] * 3]),
    )
    pack, loss = dict(type="PackSegInputs"), dict(type="CrossEntropyLoss", use_sigmoid=True)
    head = dict(type="FCNHead", in_channels=32, channels=4, num_classes=2, out_channels=1, threshold=0.6)
    return dict(
        default_scope="mmseg",
        model=dict(
            type="EncoderDecoder",
            data_preprocessor=dict(type="SegDataPreProcessor", mean=[99] * 3, std=[60] * 3, size_divisor=32),
            backbone=dict(RESNET, strides=(1, 1, 1, 1)),
            decode_head=dict(head, loss_decode=loss),
            test_cfg=dict(mode="whole"),
        ),
        train_dataloader=loader(dataset, READ, ANNOTATE, dict(type="RandomFlip", prob=0.5), pack),
        val_dataloader=loader(dataset, READ, ANNOTATE, pack),
        val_evaluator=dict(type="IoUMetric"),
        train_cfg=dict(type="IterBasedTrainLoop", max_iters=4, val_interval=2),
        default_hooks=dict(
            checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=2, max_keep_ckpts=2, save_best="mIoU")
        ),
        tta_model=dict(type="SegTTAModel"),
        tta_loader=loader(dataset, READ, dict(type="TestTimeAug", transforms=[FLIPS, [ANNOTATE], [pack]])),
    )


def detector(data):
    annotations = f"{data}/coco/annotations/instances_val2017.json"
    dataset = dict(type="CocoDataset", ann_file=annotations, data_prefix=dict(img=f"{data}/coco/val2017"))
    resize, nms = dict(type="Resize", scale=(96, 64), keep_ratio=True), dict(type="nms", iou_threshold=0.5)
    pack = dict(type="PackDetInputs")
    return dict(
        default_scope="mmdet",
        model=dict(
            type="RetinaNet",
            data_preprocessor=dict(type="DetDataPreprocessor", mean=[99] * 3, std=[60] * 3, pad_size_divisor=32),
            backbone=RESNET,
            neck=dict(type="FPN", in_channels=[4, 8, 16, 32], out_channels=8, start_level=1, num_outs=5),
            bbox_head=dict(
                type="RetinaHead",
                num_classes=80,
                in_channels=8,
                feat_channels=8,
                stacked_convs=1,
                loss_cls=dict(type="FocalLoss", use_sigmoid=True),
            ),
            train_cfg=dict(
                assigner=dict(type="MaxIoUAssigner", pos_iou_thr=0.5, neg_iou_thr=0.4), allowed_border=-1, pos_weight=-1
            ),
            test_cfg=dict(nms_pre=20, score_thr=0.0, nms=nms, max_per_img=5),
        ),
        train_dataloader=loader(dataset, READ, ANNOTATE, resize, dict(type="RandomFlip", prob=0.5), pack),
        val_dataloader=loader(dataset, READ, resize, ANNOTATE, pack),
        val_evaluator=dict(type="CocoMetric", ann_file=annotations),
        train_cfg=dict(by_epoch=True, max_epochs=2),
        tta_model=dict(type="DetTTAModel", tta_cfg=dict(nms=nms, max_per_img=5)),
        tta_loader=loader(dataset, READ, resize, dict(type="TestTimeAug", transforms=[FLIPS, [ANNOTATE], [pack]])),
    )


def plain(value):
    """Nested lists and dictionaries that `==` compares exactly."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if "time" not in str(key)}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def train_resume_and_test(settings):
    scope = settings["default_scope"]
    settings |= dict(
        optim_wrapper=dict(optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=0.1)),
        param_scheduler=[dict(type="PolyLR", by_epoch=False)],
        randomness=dict(seed=0),
        val_cfg={},
        log_level="ERROR",
    )

    def runner(name, **changes):
        names = dict(work_dir=f"{scope}/{name}", experiment_name=f"{scope}-{name}")
        return Runner.from_cfg(Config(settings | names | changes, format_python_code=False))

    first = runner("first")
    seen = {"trained": first.train().state_dict(), "hooks": [type(hook).__name__ for hook in first.hooks]}
    seen |= {"types": [type(first).__name__, type(first.train_loop).__name__]}
    early, late = sorted(map(str, Path(scope, "first").glob("[ie]*.pth")))
    seen["files"] = sorted(path.name for path in Path(scope, "first").glob("*.pth"))
    seen["saved"] = {key: _load_checkpoint(late)[key] for key in ("state_dict", "optimizer", "param_schedulers")}
    seen["resumed"] = runner("resumed", load_from=early, resume=True).train().state_dict()
    for name, model, data in [
        ("tested", settings["model"], settings["val_dataloader"]),
        ("augmented", dict(settings["tta_model"], module=settings["model"]), settings["tta_loader"]),
    ]:
        metrics = [settings["val_evaluator"], dict(type="DumpResults", out_file_path=f"{name}.pkl")]
        scores = runner(
            name, model=model, load_from=late, test_cfg={}, test_dataloader=data, test_evaluator=metrics
        ).test()
        seen[name] = [scores, pickle.loads(Path(f"{name}.pkl").read_bytes())]
    return seen


def outcome(action):
    try:
        return action()
    except Exception as error:
        return type(error).__name__


def other_peoples_files():
    from mmengine.hooks import CheckpointHook

    torch.save({"args": argparse.Namespace(rate=0.1)}, "namespace.pth")
    cache = Path(torch.hub.get_dir(), "checkpoints")
    cache.mkdir(parents=True)
    torch.save({"weight": torch.ones(1)}, cache / "offline.pth")
    authors = {"image_encoder.prompt_generator.shared_mlp.weight": torch.ones(1)}
    torch.save(authors, "port.pth")
    return {
        "namespace": outcome(lambda: _load_checkpoint("namespace.pth")["args"].rate),
        "offline": outcome(lambda: load_from_http("http://127.0.0.1:1/offline.pth")),
        "missing": outcome(lambda: _load_checkpoint("missing.pth")),
        "port": outcome(lambda: load_checkpoint(torch.nn.Identity(), "port.pth")),
        "save_best": outcome(lambda: CheckpointHook(save_best="MAE").rules),
    }


if __name__ == "__main__":
    data, out, *modules = sys.argv[1:]
    for module in modules:
        importlib.import_module(module)
    Path(out).mkdir()
    os.chdir(out)
    os.environ["TORCH_HOME"] = "torch"
    seen = {"mmseg": train_resume_and_test(segmenter(data)), "mmdet": train_resume_and_test(detector(data))}
    seen["files"] = other_peoples_files()
    assert ("sam_isa_plugins" in sys.modules) == bool(modules)
    Path("seen.pkl").write_bytes(pickle.dumps(plain(seen)))
