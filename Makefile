PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# One thread for each process, since there are as many processes as cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-all lint wheel-check bench

demo: $(VENV)/.installed
	$(BIN)/speechmill transcribe examples --output out/demo --formats all
	@find out/demo -name '*.txt' | sort | while read -r file; do echo; echo "$$file:"; cat "$$file"; done

test: $(VENV)/.installed-test
	$(PYTEST) -m 'not slow'

test-all: test
	$(PYTEST) -m slow

lint: $(VENV)/.installed-lint $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check:
	PYTHON=$(PYTHON) .ci/check-wheel

SETS ?= examples
bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks.compare $(SETS)

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing torch and the other dependencies. This takes a few minutes, once."
	@echo "On Linux, torch brings 3 GB of CUDA unless PIP_EXTRA_INDEX_URL names PyTorch's CPU index."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --editable '.[$*]'
	@touch $@
