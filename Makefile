PYTHON ?= python3
NEO4J_PORT ?= 7687
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test test-fast lint neo4j

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/kgvqa demo

test: lint
	$(BIN)/pytest

test-fast: $(INSTALLED)
	$(BIN)/pytest -m 'not neo4j and not real_data and not slow'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

neo4j:
	$(PYTHON) scripts/neo4j_server.py --port $(NEO4J_PORT)
