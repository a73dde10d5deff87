_base_ = "default_runtime.py"

default_scope = "mmpretrain"
custom_imports = dict(imports=["sam_isa_plugins.cls"])
tta_model = dict(type="AverageClsScoreTTA")
default_hooks = dict(visualization=dict(type="VisualizationHook", enable=False))
visualizer = dict(type="UniversalVisualizer", vis_backends=[dict(type="LocalVisBackend")])
