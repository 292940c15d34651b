PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint bench screenshots clean

run: $(VENV)/.run
	@$(BIN)/pmutop $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.test
	$(BIN)/python benchmarks/explain.py
	$(BIN)/python benchmarks/samples.py
	$(BIN)/python benchmarks/replay.py
	$(BIN)/python benchmarks/cost.py live
	$(BIN)/python benchmarks/cost.py

screenshots: $(VENV)/.dev
	PYTHONPATH=benchmarks $(BIN)/python docs/screenshots.py

clean:
	rm -rf $(VENV) build dist *.egg-info

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pmutop needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.run: pyproject.toml | $(VENV)/.created
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(VENV)/.created
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
