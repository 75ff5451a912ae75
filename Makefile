PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint emulate bench timings

demo: .venv/base-installed
	$(BIN)/vehicle-agent demo --out out/demo

test: .venv/dev-installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	shellcheck --external-sources $(wildcard firmware_configs/*.sh firmware_configs/*/*.sh tests/emulated/*.sh) .ci/run

# Some checks only: make emulate ONLY='watchdog or camera'
emulate: .venv/dev-installed
	$(BIN)/pytest tests/emulated --verbose --durations=0 --durations-min=5 -k '$(ONLY)'

bench: .venv/dev-installed .venv-mediapipe/installed .venv-flower/installed .venv-transformers/installed
	$(BIN)/python -m benchmarks

timings: .venv/dev-installed
	$(BIN)/python -m benchmarks.commands

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/base-installed

# MediaPipe forces old versions of NumPy and protobuf, so the peer has its own environment.
.venv-mediapipe/installed:
	$(PYTHON) -m venv .venv-mediapipe
	.venv-mediapipe/bin/pip install --quiet mediapipe==0.10.21 torch==2.13.0 'pydantic>=2.7'
	touch $@

.venv-flower/installed:
	$(PYTHON) -m venv .venv-flower
	.venv-flower/bin/pip install --quiet flwr==1.42.0
	touch $@

.venv-transformers/installed:
	$(PYTHON) -m venv .venv-transformers
	.venv-transformers/bin/pip install --quiet transformers==5.27.1 torch==2.13.0 pillow
	touch $@
