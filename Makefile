PYTHON ?= python3
NEO4J_PORT ?= 7687
BIN := .venv/bin
DETECTRON2 := $(CURDIR)/.venv-detectron2
INSTALLED := .venv/installed

.PHONY: install demo test test-fast test-detectron2 lint neo4j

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
	$(BIN)/pytest -m 'not neo4j and not real_data and not server and not slow'

# detectron2 has no wheel, so its tests run in an environment from conda-forge, which needs micromamba.
# That has the oldest torch that we support, so the models' tests run there too.
$(DETECTRON2)/installed: pyproject.toml
	rm -rf $(DETECTRON2)
	micromamba create --yes --quiet --prefix $(DETECTRON2) --channel conda-forge python=3.12 'detectron2=*=cpu*' pip
	$(DETECTRON2)/bin/python -m pip install --quiet --editable . pytest
	touch $@

test-detectron2: $(DETECTRON2)/installed
	KGVQA_NEEDS_DETECTRON2=1 $(DETECTRON2)/bin/python -m pytest tests/vision/test_detectron.py tests/models

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

neo4j:
	$(PYTHON) scripts/neo4j_server.py --port $(NEO4J_PORT)
