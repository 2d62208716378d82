PYTHON ?= python3
BIN := .venv/bin
# Where PYTHONDONTWRITEBYTECODE is set, each driftd that a test or benchmark starts would compile the package again.
COMPILE := $(BIN)/python -m compileall -q driftd

.PHONY: demo test e2e bench lint tools generate constraints clean

demo: .venv/.run
	@$(BIN)/driftd demo

test: .venv/.test
	$(COMPILE)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --ignore tests/e2e

# Four workers even on two cores: these tests often wait, for the provider's sleeps and for Prometheus.
e2e: .venv/.e2e tools
	$(COMPILE)
	$(BIN)/pytest -q -n 4 --dist loadgroup tests/e2e

# BENCH=--write also rewrites the figures in docs/performance.md.
bench: .venv/.test tools
	$(COMPILE)
	$(BIN)/python -m benchmarks $(BENCH)

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites every file that is derived from another.
generate: .venv/.e2e tools
	$(BIN)/python -m scripts.generate.catalog
	$(BIN)/python -m scripts.generate

tools:
	scripts/install-tools

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.test .venv/.e2e .venv/.lint: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

# One run of pip in place of three.
.venv/.all: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[e2e,lint]'
	@touch $@ .venv/.run .venv/.test .venv/.e2e .venv/.lint

# Moves every pin to the newest version that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet '.[e2e,lint]'
	build/pins/bin/pip freeze --exclude driftd > constraints.txt

clean:
	rm -rf .venv .tools build
