PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: run test lint kafka bench pin

run: $(VENV)/.installed-run
	$(BIN)/tygel serve --demo

test: $(VENV)/.installed-test
	PYTHONHASHSEED=0 $(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.installed-test $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:
	$(PYTHON) scripts/kafka.py

bench: $(VENV)/.installed-test $(VENV)/.installed-bench .venv-quix/.installed
	$(BIN)/python -m benchmarks $(ONLY)

pin: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt uv

# Quix Streams holds pydantic back, so that peer gets an environment of its own.
.venv-quix/.installed: benchmarks/throughput/quix-requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-quix
	$(BIN)/uv pip install --quiet --python .venv-quix/bin/python --requirements $<
	@touch $@

$(VENV)/.installed-run: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable '.[$*]'
	@touch $@
