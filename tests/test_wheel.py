import os
import shutil
import subprocess
import sys
import zipfile

from support.seg import KVASIR, ROOT


def test_the_wheel_holds_every_file_and_finds_its_configs_by_name(tmp_path):
    source = tmp_path / "source"
    for folder in ("sam_isa_plugins", "configs"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    files = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "import setuptools.build_meta as backend; backend.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)

    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(tmp_path / "site")
    assert packed == {f"sam_isa_plugins/{name}" if name.startswith("configs/") else name for name in files}

    find = f"from sam_isa_plugins.engine.config.loading import find_config; print(find_config({KVASIR!r}))"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    found = subprocess.check_output([sys.executable, "-c", find], cwd=tmp_path, env=environment, text=True)
    assert found.strip() == str(tmp_path / f"site/sam_isa_plugins/configs/sam_adapter/{KVASIR}.py")
