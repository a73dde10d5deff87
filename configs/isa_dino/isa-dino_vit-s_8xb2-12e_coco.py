_base_ = [
    "../_base_/models/isa-dino_vit-s.py",
    "../_base_/datasets/coco_detection.py",
    "../_base_/schedules/dino_12e.py",
    "../_base_/default_runtime.py",
]
default_scope = "mmdet"
custom_imports = dict(imports=["sam_isa_plugins.det"])
tta_model = dict(type="MirroredBoxesTTAModel")
default_hooks = dict(visualization=dict(type="DetVisualizationHook"))
visualizer = dict(type="DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
