_base_ = "./default_runtime.py"

default_scope = "mmseg"
custom_imports = dict(imports=["sam_isa_plugins.seg"])
default_hooks = dict(visualization=dict(type="SegVisualizationHook"))
custom_hooks = [dict(type="RememberHook")]
visualizer = dict(type="SegLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")], alpha=0.5)
