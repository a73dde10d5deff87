_base_ = [
    "../_base_/models/isa-dino_vit-s.py",
    "../_base_/datasets/coco_detection.py",
    "../_base_/schedules/dino_12e.py",
    "../_base_/det_runtime.py",
]
