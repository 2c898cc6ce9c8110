PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint wheel-check bench

demo: .venv/.installed
	$(BIN)/speechmill transcribe examples --output out/demo --formats all
	@find out/demo -name '*.txt' | sort | while read -r file; do echo; echo "$$file:"; cat "$$file"; done

test: .venv/.installed-test
	$(BIN)/pytest

lint: .venv/.installed-lint .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/.installed-lint
	.ci/check-wheel

SETS ?= examples
bench: .venv/.installed-bench
	$(BIN)/python benchmarks/compare.py $(SETS)

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing torch and the other dependencies. This takes a few minutes, once."
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) --editable '.[$*]'
	@touch $@
