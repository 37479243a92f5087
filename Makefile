PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-cluster lint bench

demo: .venv/.has-test
	$(BIN)/python examples/demo.py $(TEXT)

test: .venv/.has-test
	$(BIN)/python -m pytest -q -n auto

test-cluster: .venv/.has-test .venv/.has-spark
	$(BIN)/python -m pytest -q -m cluster

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
