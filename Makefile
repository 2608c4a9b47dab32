PYTHON ?= python3
BIN := .venv/bin
PACKAGE := -e '.[spark,report,dev]'

.PHONY: demo notebooks test lint setup

demo: setup
	$(BIN)/mlam demo
	@echo "First put mlam on your PATH with: source $(BIN)/activate"

notebooks: setup
	$(BIN)/python -m pip install --quiet jupyterlab
	$(BIN)/jupyter lab notebooks

test: setup
	$(BIN)/pytest -q

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/installed

.venv/installed: setup.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "mlam needs Python 3.15 or later. Name one with PYTHON=...")'
	@if uv --version >/dev/null 2>&1; then \
		{ test -x $(BIN)/python || uv venv --quiet --seed --python $(PYTHON) .venv; } && \
		uv pip install --compile-bytecode --python $(BIN)/python $(PACKAGE); \
	else \
		$(PYTHON) -m venv .venv && $(BIN)/python -m pip install $(PACKAGE); \
	fi
	@touch $@
