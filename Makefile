PYTHON ?= python3
VENV := .venv
UV_COMPILE := uv pip compile --quiet --universal --fork-strategy fewest --python-version 3.11 --no-header --no-annotate

# `mlflow run --env-manager local` takes `python` from PATH.
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: audit ui test test-slow lint bench bench-statistics bench-environments pins settings pango

audit: $(VENV)/.runtime  ## ARGS="-P config=audit.yaml" audits your own model
	$(VENV)/bin/mlflow run . --env-manager local $(ARGS)

ui: $(VENV)/.runtime
	$(VENV)/bin/mlflow ui

test: $(VENV)/.dev
	$(VENV)/bin/python -m pytest -n auto --dist worksteal -m "not slow" $(ARGS)

test-slow: $(VENV)/.dev
	$(VENV)/bin/python -m pytest -n auto --dist worksteal -m slow $(ARGS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: $(VENV)/.dev
	$(VENV)/bin/python -m benchmarks.speed $(ARGS)

bench-statistics: $(VENV)/.dev
	$(VENV)/bin/python -m benchmarks.error_rates $(ARGS)

bench-environments: $(VENV)/.dev  ## builds old environments with uv
	$(VENV)/bin/python -m benchmarks.environments $(ARGS)

pins:  ## needs uv; ARGS=--upgrade moves to the newest releases
	$(UV_COMPILE) $(ARGS) pyproject.toml -o requirements.txt
	$(UV_COMPILE) $(ARGS) --group dev -c requirements.txt -o requirements-dev.txt
	{ sed '/^  - pip:$$/q' conda.yaml; sed 's/^/      - /' requirements.txt; } > conda.yaml.new
	mv conda.yaml.new conda.yaml

settings: $(VENV)/.runtime  ## writes docs/settings.md and the JSON Schema from the config's classes
	$(VENV)/bin/python -m tools.settings

pango:
	@$(PYTHON) -I pipeline/support/prerequisites.py

$(VENV)/.runtime: requirements.txt pyproject.toml | pango
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --no-deps -r requirements.txt -e .
	touch $@

$(VENV)/.dev: requirements-dev.txt $(VENV)/.runtime
	$(VENV)/bin/python -m pip install --quiet --no-deps -r requirements-dev.txt
	touch $@
