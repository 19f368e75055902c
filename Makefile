PYTHON ?= python3
BIN := .venv/bin
# Compiling all of every dependency would take longer than the few modules that are imported do.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

.PHONY: demo test quick lint setup resources

demo: resources
	$(BIN)/promptsearch mine --relation P131

# Two processes with a thread each, since most tests are plain Python.
test: lint setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

quick: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not real and not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/.dev resources
	@$(BIN)/python scripts/install_resources.py llama-server || true

# The demo needs neither resource and their tests can skip, so a failure here is shown but stops nothing.
resources: .venv/.package
	@test -f .venv/.resources || { $(BIN)/python scripts/install_resources.py && touch .venv/.resources; } || true

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.package: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) --editable .
	@touch $@

# One installation serves both, and saves pip a second resolution.
.venv/.dev: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.package
