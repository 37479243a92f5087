PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-cluster fuzz lint docs bench

demo: .venv/.has-sign,worker
	$(BIN)/python examples/demo.py $(TEXT)

test: .venv/.has-test
	$(BIN)/python -m pytest -q -n auto

test-cluster: .venv/.has-test .venv/.has-spark .venv/.has-kafka
	$(BIN)/python -m pytest -q -m cluster

# An input that shows a fault is written to tests/fuzz/cases/, which `make test` replays.
fuzz: .venv/.has-test .venv/.has-fuzz
	PYTHONPATH=tests/support $(BIN)/python -m fuzzing $(ARGS)

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build

# The two generated pages are committed, so that the manual is whole as plain Markdown.
docs: .venv/.has-docs
	$(BIN)/python -m exprser.library.reference > docs/library.md
	$(BIN)/python tools/api_reference.py > docs/api.md
	$(BIN)/mkdocs build

# An editable install slows every start of Python, so the benchmarks get an ordinary one.
bench:
	$(PYTHON) -m venv .cache/venv
	.cache/venv/bin/python -m pip install --quiet ".[bench]"
	.cache/venv/bin/python benchmarks/run.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
