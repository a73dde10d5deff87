import pkgutil
import sys
from importlib.metadata import packages_distributions
from types import SimpleNamespace

import pytest
from mmengine.config import Config
from mmengine.utils.dl_utils import mmcv_full_available

from sam_isa_plugins.compat import requirements
from sam_isa_plugins.engine import load_config
from support.seg import KVASIR, sam_isa

pytestmark = pytest.mark.cross_section


def test_a_missing_toolbox_gets_one_line_with_its_command(monkeypatch, capsys):
    monkeypatch.setattr(requirements, "find_spec", lambda name: None if name in ("mmseg", "ftfy") else name)
    assert sam_isa("train", KVASIR) == 2
    assert (
        capsys.readouterr().err == "sam-isa train: not installed: mmseg, ftfy. Run: pip install mmsegmentation ftfy\n"
    )


def test_a_missing_libgl_gets_one_line_with_its_command(monkeypatch, tmp_path, capsys):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file: No such file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cv2")
    assert sam_isa("score", "maps", "masks") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "libGL.so.1" in line and line.endswith("opencv-python-headless")


@pytest.mark.parametrize(
    ("base", "model"),
    [
        ("mmseg::upernet/upernet_r50_4xb4-80k_ade20k-512x512.py", "EncoderDecoder"),
        ("mmdet::retinanet/retinanet_r50_fpn_1x_coco.py", "RetinaNet"),
        ("mmpretrain::resnet/resnet18_8xb32_in1k.py", "ImageClassifier"),
    ],
)
def test_bases_from_other_packages_need_no_pkg_resources(monkeypatch, tmp_path, base, model):
    monkeypatch.setitem(sys.modules, "pkg_resources", None)
    (tmp_path / "mine.py").write_text(f"_base_ = {base!r}")
    assert load_config(tmp_path / "mine.py").model.type == Config.fromfile(tmp_path / "mine.py").model.type == model


def test_mmengine_can_tell_whether_mmcv_is_compiled_and_the_standard_library_is_untouched():
    import sam_isa_plugins.seg  # noqa: F401

    # The onedl fork asks only whether a module of that name exists.
    is_fork = "onedl-mmengine" in packages_distributions()["mmengine"]
    assert mmcv_full_available() == (is_fork or hasattr(sys.modules["mmcv._ext"], "__file__"))
    assert hasattr(pkgutil, "find_loader") == (sys.version_info < (3, 14))


def test_mmpretrain_leaves_blip_out_beside_a_transformers_that_dropped_its_helpers(monkeypatch):
    from mmpretrain.utils import dependency

    from sam_isa_plugins.compat import blip_import

    helpers = ["apply_chunking_to_forward", "find_pruneable_heads_and_indices", "prune_linear_layer"]
    for present, expected in ((helpers, True), (helpers[:1], False)):
        monkeypatch.setitem(sys.modules, "transformers.modeling_utils", SimpleNamespace(**dict.fromkeys(present)))
        monkeypatch.setattr(dependency, "WITH_MULTIMODAL", True)
        blip_import.apply()
        assert dependency.WITH_MULTIMODAL is expected
