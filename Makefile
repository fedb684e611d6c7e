# Each target makes its own environment. For the other Qt binding:
#   make test VENV=.venv-pyside6 QT=pyside6
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
QT ?= pyqt6
JOBS ?= 2
BIN := $(VENV)/bin

# Xvfb is for Linux; macOS always has a display.
ifeq ($(shell uname),Linux)
XVFB := xvfb-run --auto-servernum --server-args="-screen 0 1366x768x24"
endif

.PHONY: demo test test-deep lint docs wheels system

demo: $(VENV)/.installed
	@if [ -n "$$DISPLAY$$WAYLAND_DISPLAY" ] || [ -z '$(XVFB)' ]; then \
		$(BIN)/python -m napari_sleuth.demo; \
	else \
		$(XVFB) $(BIN)/python -m napari_sleuth.demo --screenshot demo.png; \
	fi

# ImageJ reads our ROIs in the tests, and writes some for us.
test: $(VENV)/.installed
	@sh .ci/system-packages $(PYTHON) "libij-java default-jdk-headless"
	$(XVFB) $(BIN)/python -m pytest --numprocesses $(JOBS) --dist loadfile $(ARGS)

# pip, unlike uv, follows the user's own settings, which may name a CPU build of torch.
test-deep: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[deep]"
	$(XVFB) $(BIN)/python -m pytest -k "dinov2 or torch" $(ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/npe2 validate --imports src/napari_sleuth/napari.yaml

docs: $(VENV)/.installed
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement pyproject.toml --extra docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs

wheels: $(VENV)/.installed
	$(BIN)/python .ci/wheels.py

$(VENV)/.installed: pyproject.toml | system
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[$(QT),test,lint]"
	touch $@

system:
	@sh .ci/system-packages $(PYTHON)
