PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(VENV)/bin

# The tests of `make quick`: the counts against the reference, reading, and the layout.
QUICK := tests/episodes tests/automata tests/reading/test_tables.py tests/reading/test_text_formats.py \
	tests/commands/test_mistakes.py tests/test_architecture.py tests/mining/test_against_reference.py::test_count
# These run a second time on the kernels as they ship, without bounds checks.
AS_SHIPPED := tests/mining/test_against_reference.py tests/automata tests/patterns/test_one_pass.py tests/streams/test_bases.py

.PHONY: demo quick test bench docs references

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.product
	$(BIN)/python -m pip install --quiet --editable ".[all]" --group dev
	touch $@

$(VENV)/.bench: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --group bench
	$(BIN)/python -m pip install --quiet --no-deps nysol==0.3.16  # for LCM_seq alone, which needs none of them
	touch $@

$(VENV)/.docs: $(VENV)/.product
	$(BIN)/python -m pip install --quiet --group docs
	touch $@

demo: $(VENV)/.product
	@echo "Four weeks of simulated alarms from eight radio sites:"
	$(BIN)/epimine summarize examples/alarms.csv --by site
	$(BIN)/epimine mine examples/alarms.csv --by site --window 5m --ends-with 'Site down' --min-size 2 --top 5
	$(BIN)/epimine report examples/alarms.csv --by site --window 5m --target 'Site down' --horizon 10m -o report.html

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto
	NUMBA_BOUNDSCHECK=0 $(BIN)/pytest -n auto $(AS_SHIPPED)

quick: $(VENV)/.dev
	$(BIN)/pytest -n auto $(QUICK)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(DATA) $(ARGS)

docs: $(VENV)/.docs
	PYTHONPATH=docs/tools $(BIN)/zensical build --clean --strict
	@echo "Open site/index.html. Its search needs a server: $(PYTHON) -m http.server --bind 127.0.0.1 --directory site"

references: $(VENV)/.dev
	$(BIN)/python docs/tools/command_reference.py > docs/commands.md
	$(BIN)/python docs/tools/python_reference.py > docs/python-reference.md
