PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt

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

constraints: | $(BIN)/python
	$(UV) pip compile --quiet --upgrade --no-header --no-annotate --extra dev pyproject.toml --output-file constraints.txt

# Any Python can install uv. It runs elsewhere, since pyenv would obey .python-version here.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.tools/uv"
	.tools/uv/bin/pip install --quiet --disable-pip-version-check uv

# uv finds the Python that .python-version names, or downloads it.
$(BIN)/python: | $(UV)
	$(UV) venv --quiet --seed .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

.venv-peers/installed: benchmarks/peers/requirements.txt | $(BIN)/python
	benchmarks/peers/setup.sh
	touch $@
