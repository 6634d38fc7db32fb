PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: install dev demo demo-stack test test-stack lint soak bench pins

install: .venv/installed
	@scripts/get-redis $(BIN)
	@$(BIN)/python -m compileall -q hfr_celery

dev: install .venv/installed-dev
	@scripts/get-compose $(BIN)
	@scripts/get-chromium
	@scripts/get-faketime
	@scripts/get-workflow-tools $(BIN)
	@scripts/get-sshd

demo: install
	$(BIN)/hfr demo

demo-stack: install
	@scripts/get-compose $(BIN)
	docker/demo

test: dev
	$(BIN)/pytest --numprocesses 4 --dist worksteal

# The compose stack in containers. It needs a Docker engine, and no container registry.
test-stack: dev
	$(BIN)/pytest tests/stack --numprocesses 2 --dist loadfile

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: dev
	$(BIN)/python -m tests.campaign_simulation --campaigns 10000

bench: dev
	$(BIN)/python -m benchmarks $(ARGS)

# Rewrites constraints.txt with the newest versions that pyproject.toml allows.
pins:
	$(PYTHON) -m venv --clear .tools/pins
	.tools/pins/bin/pip install --quiet --editable '.[dev]'
	.tools/pins/bin/pip freeze --exclude-editable > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "HFR needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) --constraint constraints.txt --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --constraint constraints.txt --editable '.[dev]'
	@touch $@
