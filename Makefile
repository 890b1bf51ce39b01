PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo stories shop test quick lint bench soak browser runners

demo: browser
	@$(BIN)/python -m example_app.demo $(STORY)

stories: $(INSTALLED)
	@$(BIN)/python -m example_app.demo --list

shop: $(INSTALLED)
	$(BIN)/flask --app example_app.shop run

test: lint runners
	$(BIN)/pytest -n 3 --dist=worksteal

quick: $(INSTALLED)
	$(BIN)/pytest -m quick -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy -p example_app -p scripts
	$(BIN)/lint-imports

bench: browser
	$(BIN)/python -m benchmarks.speed

soak: browser
	$(BIN)/python -m benchmarks.soak

browser: $(INSTALLED)
	@$(BIN)/python -m scripts.provide browser

# One after another, since the system's package manager takes a lock.
runners: browser
	@$(BIN)/python -m scripts.provide node
	@$(BIN)/python -m scripts.provide runners
	@$(BIN)/python -m scripts.oldest_python

$(INSTALLED): pyproject.toml constraints.txt
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
	  || { echo "This needs Python 3.11 or newer. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; exit 1; }
	@echo "Installing into .venv, which happens once."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
# pip reads dependency groups from 25.1 on.
	$(BIN)/python -m pip install --quiet --disable-pip-version-check "pip>=25.1"
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[all]" --group dev
# Under PYTHONDONTWRITEBYTECODE, every proof would compile this package and rewrite the asserts of pytest's plugins anew.
	@$(BIN)/python -m compileall -q pytest_agentproof
	@PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --help --hypothesis-seed=0 > /dev/null
	@touch $@
