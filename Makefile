PYTHON ?= python3
BIN := .venv/bin
REQUIREMENTS := pyproject.toml setup.py $(wildcard requirements/*.txt)

.PHONY: demo test test-mmtrack test-mmcv test-ultralytics test-install

ifdef VIDEO
demo: .venv-video/.done
	.venv-video/bin/mmdiffusiontrack track "$$VIDEO" --out work_dirs/demo --video
else
demo: .venv/.lite
	$(BIN)/python demo/demo.py
endif

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --durations=5

# The wrapped trackers inside MMTracking 1.x, which needs an environment of its own.
test-mmtrack: .venv-mmtrack/.done
	.venv-mmtrack/bin/pytest tests/environments/check_mmtrack.py --noconftest

# Against compiled mmcv 2.1, torch 2.1 and Python 3.10 from conda-forge. Needs micromamba.
test-mmcv: .venv-mmcv/.done
	.venv-mmcv/bin/python -m pytest tests/environments/check_compiled_mmcv.py tests/test_authors_network.py tests/test_wrappers.py

# Our YOLO loaders beside ultralytics, which is AGPL and so stays out of .venv.
test-ultralytics: .venv-ultralytics/.done
	YOLO_OFFLINE=true .venv-ultralytics/bin/pytest tests/environments/check_ultralytics.py

# A wheel, an sdist and a git URL, each installed outside the checkout.
test-install: .venv/.test
	$(BIN)/pytest tests/environments/check_installs.py

.venv-video/.done: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv-video
	.venv-video/bin/pip install -e '.[video]'
	touch $@

.venv/.lite: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e '.[lite]'
	touch $@

.venv/.test: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e '.[lite,scenes,dev]'
	touch $@

.venv-ultralytics/.done: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv-ultralytics
	.venv-ultralytics/bin/pip install -e '.[lite]' pytest ultralytics onnxslim
	touch $@

.venv-mmtrack/.done: $(REQUIREMENTS)
	$(PYTHON) -m venv .venv-mmtrack
	.venv-mmtrack/bin/pip install -e . torch torchvision scipy 'mmengine>=0.11.0rc3' 'setuptools<81' wheel pytest \
		opencv-python six scikit-learn trackeval attributee seaborn model-index motmetrics pycocotools terminaltables shapely einops
	.venv-mmtrack/bin/pip install --no-deps --no-build-isolation \
		mmtrack==1.0.0rc1 mmcv-lite==2.0.0rc4 mmdet==3.0.0rc5 mmcls==1.0.0rc5
	touch $@

.venv-mmcv/.done: $(REQUIREMENTS)
	micromamba create -y -p ./.venv-mmcv -c conda-forge \
		python=3.10 mmcv=2.1 mmdet=3.3 'pytorch=2.1=cpu*' torchvision 'numpy<2' 'setuptools>=77.0.3,<81' pip
	.venv-mmcv/bin/python -m pip install openmim motmetrics trackeval==1.0.0 pytest 'numpy<2'
	.venv-mmcv/bin/python -m pip freeze > .venv-mmcv/before.txt
	mkdir -p .venv-mmcv/no-wheels
	MMCV_BASE_URL=file://$(CURDIR)/.venv-mmcv/no-wheels .venv-mmcv/bin/python -m mim install '.[train]' 'numpy<2'
	touch $@
