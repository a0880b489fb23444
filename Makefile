AUDIO ?= egs/mini/sample.opus
UV := $(or $(shell command -v uv),tools/uv/bin/uv)
BIN := .venv/bin

.PHONY: install transcribe test test-corpus test-slurm test-browser lint check-wheel reproduce

install: .venv/.installed

transcribe: install
	@$(BIN)/hintt transcribe "$$AUDIO"
transcribe: export AUDIO := $(value AUDIO)

test: install
	$(BIN)/pytest

test-corpus: install
	$(BIN)/pytest -m corpus

test-slurm: install
	$(BIN)/pytest -m slurm

test-browser: install
	$(BIN)/pytest -m browser

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck -x .ci/run $$(find egs tools utils benchmarks -type f -name '*.sh' -not -path '*/.venv/*')

check-wheel: install
	UV=$(UV) tools/check_wheel.sh

reproduce: install
	PATH="$(dir $(abspath $(UV))):$$PATH" benchmarks/reproduce.sh

.venv/.installed: pyproject.toml uv.lock | $(UV)
	@$(UV) sync --locked
	@touch $@

tools/uv/bin/uv:
	@python3 -m pip install --quiet --target tools/uv uv
