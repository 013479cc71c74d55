# Every target sets up what it needs in .venv. Only Python 3.11 or later has to be installed.
PYTHON ?= $(shell python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo python3 || echo python3.11)
BIN := .venv/bin

# Workflows and tests start adaptiseq-wf and snakemake by name.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint test-live chaos bench develop
.NOTPARALLEL:

demo: .venv/.has-package
	$(BIN)/adaptiseq-wf demo

# One worker more than there are CPUs, since many tests wait for a slow link or a retry.
test: .venv/.has-tools .venv/oldest-snakemake
	$(BIN)/pytest --numprocesses $$(($$(nproc) + 1)) --maxprocesses 4 --dist worksteal $(PYTEST_ARGS)

lint: .venv/.has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint
	$(BIN)/snakefmt --check workflow rules

# The only target that talks to the real archives.
test-live: .venv/.has-tools
	ADAPTISEQ_WF_LIVE=1 $(BIN)/pytest tests/live

chaos: .venv/.has-tools
	$(BIN)/python tests/chaos/campaign.py --trials 1000

bench: .venv/.has-tools
	$(BIN)/python -m bench
	$(BIN)/python -m bench.cost
	$(BIN)/python -m bench.workflow
	$(BIN)/python -m bench.early
	$(BIN)/python -m bench.convert
	$(BIN)/python -m bench.scale
	$(BIN)/python -m bench.both_archives
	$(BIN)/python -m bench.overlap

develop: .venv/.has-tools .venv/oldest-snakemake

# The rerun tests also run on the oldest release that we support.
.venv/oldest-snakemake: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-warn-conflicts --target $@ \
		snakemake==8.30.0

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# An editable install also copies workflow/ and rules/ into .venv. Those copies go stale but are
# never read: the package is imported from the checkout, and finds both beside itself.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --editable

.venv/.has-package: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.has-tools: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[test,lint]'
	@touch $@ .venv/.has-package
