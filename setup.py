"""setup.cfg has the rest. It can't both find packages and add one: the configs, which ship inside the package."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["sam_isa_plugins*"]), "sam_isa_plugins.configs"],
    package_dir={"sam_isa_plugins.configs": "configs"},
)
