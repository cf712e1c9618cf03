PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/agents-devtools demo

test: .venv/installed-for-tests node_modules/installed
	$(BIN)/pytest -n auto

lint: .venv/installed-for-tests node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-for-tests: .venv/installed $(wildcard requirements/*.txt)
	$(BIN)/pip install --quiet --editable . $(addprefix --requirement ,$(wildcard requirements/*.txt))
	touch $@

# Without Node, the tests that need it skip.
node_modules/installed: package.json
	if command -v npm >/dev/null; then npm install --silent && touch $@; fi
