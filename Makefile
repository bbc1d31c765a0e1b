PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
# The version that the project is developed on. Where no GPU build is wanted, it can be a CPU one.
TORCH := torch==2.13.0

.PHONY: install test demo bench

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH) --editable .
	touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install --quiet $(TORCH) --editable '.[dev]'
	touch $@

test: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

# Status 1 means that the report shows damage. The translations are worth seeing all the same.
demo: install
	$(BIN)/python examples/demo_catalogs.py $(DEMO)
	$(BIN)/graftmt add google-t5/t5-small --data en:it=$(DEMO)/italian.tsv --out $(DEMO)/model \
		--minutes 8 || test $$? = 1
	$(BIN)/python examples/demo_translations.py $(DEMO)/model

# docs/performance.md says what DATA holds. SUITES may name some of the suites.
bench: .venv/.dev-installed
	$(BIN)/python benchmarks/cpu --data $(DATA) $(SUITES)
