# Every target sets up what it needs in .venv. Only Python 3.11 or later has to be installed.
PYTHON ?= $(shell python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo python3 || echo python3.11)
BIN := .venv/bin

# Workflows and tests start adaptiseq-wf and snakemake by name.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-bare test-snakemakes test-slurm lint test-live chaos bench develop
.NOTPARALLEL:

demo: .venv/.has-package
	$(BIN)/adaptiseq-wf demo

# One worker more than there are CPUs, since many tests wait for a slow link or a retry.
PYTEST := $(BIN)/pytest --numprocesses $$(($$(nproc) + 1)) --maxprocesses 4 --dist worksteal

test: develop
	$(PYTEST) $(PYTEST_ARGS)

# With CI set, a test whose program is missing would fail.
test-bare: develop
	rm -rf .venv/bare-path
	$(BIN)/python tests/bare.py .venv/bare-path
	env -u CI PATH="$(CURDIR)/.venv/bare-path" make test

test-snakemakes: develop
	releases=$$($(BIN)/python tests/snakemakes.py --every) && ADAPTISEQ_WF_SNAKEMAKES=$$releases \
		$(PYTEST) --verbose tests/integrations/snakemake/test_versions.py $(PYTEST_ARGS)

# Needs root or sudo, and what .ci/slurm/install.sh installs.
test-slurm: .venv/.has-tools
	bash .ci/slurm/test.sh $(PYTEST_ARGS)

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

BENCHMARKS := cost workflow jobs early short starts convert bam scale features both_archives overlap

# A missed aim fails this target, but only once all benchmarks have run.
bench: .venv/.has-tools
	status=0; for module in bench $(addprefix bench.,$(BENCHMARKS)); do \
		$(BIN)/python -m $$module || status=1; done; exit $$status

develop: .venv/.has-tools
	@$(BIN)/python tests/snakemakes.py > /dev/null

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
	@rm -rf .venv/snakemakes # each holds only what differs from the packages just installed
	@touch $@ .venv/.has-package
