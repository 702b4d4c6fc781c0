PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt

.PHONY: install demo test lint bench accuracy constraints

install: .venv/installed

demo: install
	$(BIN)/fancycle demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadscope $(PYTEST_FLAGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package fancycle
	$(BIN)/lint-imports

bench: .venv/installed-dev .venv-peers/installed
	$(BIN)/python -m benchmarks

accuracy: .venv/installed-dev .venv-peers/installed
	$(BIN)/python -m benchmarks.accuracy

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --extra dev pyproject.toml --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

.venv-peers/installed: benchmarks/peers/requirements.txt
	benchmarks/peers/setup.sh
	touch $@
