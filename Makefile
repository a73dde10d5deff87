# onnxruntime and h5py have no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
# Another build of PyTorch than pip's default: cpu, cu126 (drivers from 525, and cards before Turing), rocm7.2 and so on.
TORCH_BUILD ?=
# Or the address of an index, such as a mirror, whose build to take.
TORCH_INDEX ?=
# Which tests the other stacks run. `make test-classic TESTS=` runs them all.
TESTS ?= -m cross_section
# How many processes share the tests. With 0, they run in pytest's own.
WORKERS ?= auto

# Packages are installed uncompiled, which is quick. Without a bytecode cache, each process would compile PyTorch anew.
unexport PYTHONDONTWRITEBYTECODE

PYTEST = OMP_NUM_THREADS=1 $(1)/bin/python -m pytest --numprocesses=$(WORKERS) --maxprocesses=4 --dist=worksteal
# mmengine asks for the OpenCV that links against libGL, which servers and containers often lack.
MEND_OPENCV = $(1)/bin/python -c 'import cv2' 2>/dev/null || { \
	version=$$($(1)/bin/pip show opencv-python | sed -n 's/^Version: //p') && \
	$(1)/bin/pip uninstall --yes opencv-python && \
	$(1)/bin/pip install --no-deps --force-reinstall "opencv-python-headless==$$version"; }

TORCH_SOURCE = $(if $(TORCH_INDEX),--index '$(TORCH_INDEX)',$(if $(TORCH_BUILD),--torch-backend '$(TORCH_BUILD)'))
# uv knows where each build is published. pip then keeps what uv installed.
INSTALL_TORCH = .venv/bin/pip install uv && .venv/bin/uv pip install --python .venv $(TORCH_SOURCE) \
	--constraint constraints.txt --reinstall-package torch --reinstall-package torchvision torch torchvision

ifneq ($(TORCH_SOURCE),)
.PHONY: .venv/installed
endif
.PHONY: install demo docs check-gpu test test-quick lint install-classic install-onedl test-classic test-onedl

install: .venv/installed
install-classic: .venv-classic/installed
install-onedl: .venv-onedl/installed

demo: install
	PATH="$(CURDIR)/.venv/bin:$$PATH" bash tools/demo.sh

test: lint docs .venv/peers
	$(call PYTEST,.venv)

# The site is build/site/index.html. A broken link fails the build.
docs: install
	rm -rf build/manual && mkdir -p build/manual
	tar -cf - *.md LICENSE docs configs projects benchmarks sam_isa_plugins/cls/assets/*.txt | tar -xf - -C build/manual
	.venv/bin/mkdocs build

check-gpu: install
	.venv/bin/python tools/check_gpu.py

test-quick: install
	$(call PYTEST,.venv) -m quick

# The fork has the default stack's PyTorch, so it leaves out what knows no toolbox, and the longest runs.
test-onedl: TESTS = -m cross_section --ignore=tests/io --ignore=tests/ops --ignore=tests/measures --ignore=tests/containers \
	--ignore=tests/engine/test_many_processes.py --ignore=tests/test_guest.py -k 'not (spawned or an_example or whole_table)'
test-classic test-onedl: test-%: install-%
	$(call PYTEST,.venv-$*) $(TESTS)

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

# Packages that were installed for one Python are of no use to another.
.venv/pyvenv.cfg .venv-onedl/pyvenv.cfg: .python-version
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) is missing. Install it, as with 'uv python install'." >&2; exit 1; }
	$(PYTHON) -m venv --clear $(@D)

.venv/installed: .venv/pyvenv.cfg setup.cfg constraints.txt
	$(if $(TORCH_SOURCE),$(INSTALL_TORCH))
	.venv/bin/pip install --no-compile --constraint constraints.txt --editable '.[all,test,lint,docs]'
	$(call MEND_OPENCV,.venv)
	touch $@

# Only tests need these. mmdet imports transformers wherever it is installed, which slows the commands that use mmdet.
# OpenVINO's requirements would replace the NumPy that users get with an older one.
.venv/peers: .venv/installed
	.venv/bin/pip install --no-compile --constraint constraints.txt transformers
	.venv/bin/pip install --no-compile --constraint constraints.txt --no-deps openvino openvino-telemetry
	touch $@

# What most OpenMMLab users have: Python 3.10, torch 2.1 and compiled mmcv. Needs micromamba.
.venv-classic/toolboxes: setup.cfg
	rm -rf .venv-classic
	micromamba create --yes --quiet --prefix "$(CURDIR)/.venv-classic" --override-channels --channel conda-forge \
		python=3.10 pytorch=2.1.2 'mmcv=2.1.0=cpu*' torchvision pip 'numpy<2'
	.venv-classic/bin/pip install --no-compile mmengine==0.10.7 mmsegmentation==1.2.2 mmdet==3.3.0 \
		mmpretrain==1.2.0 ftfy regex 'numpy<2' 'opencv-python<4.12' 'setuptools<81'
	touch $@

.venv-classic/installed: .venv-classic/toolboxes
	.venv-classic/bin/pip install --no-compile --editable '.[test]' 'numpy<2'
	$(call MEND_OPENCV,.venv-classic)
	touch $@

# The maintained fork of the toolboxes, without compiled ops. Its mmdet needs an older OpenCV and NumPy.
.venv-onedl/installed: .venv-onedl/pyvenv.cfg setup.cfg constraints.txt
	grep -v -e opencv -e numpy constraints.txt >.venv-onedl/constraints.txt
	.venv-onedl/bin/pip install --no-compile --constraint .venv-onedl/constraints.txt torch torchvision ftfy regex \
		onedl-mmengine==0.10.12 onedl-mmcv==2.3.6 onedl-mmdetection==3.5.1 onedl-mmsegmentation==1.4.2 \
		onedl-mmpretrain==1.3.6 --editable '.[test]'
	$(call MEND_OPENCV,.venv-onedl)
	touch $@
