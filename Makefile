PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
OLDEST = $(VENV)/oldest
PYTEST = pytest -m "not external" --numprocesses auto --maxprocesses 4 --dist loadfile
COMPILE = $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes \
	--no-annotate --custom-compile-command "make pins" $(PIN_OPTIONS)

.PHONY: run install test test-external test-oldest lint format benchmark-tools stores pins

# Serve the Iris model on http://127.0.0.1:8000.
run: install
	$(BIN)/logitserve serve iris

# Put the logitserve command in $(VENV)/bin.
install: $(VENV)/base.installed

test: $(VENV)/dev.installed
	$(BIN)/$(PYTEST)

# The tests that need outside programs, which .ci/run installs.
test-external: $(VENV)/dev.installed
	$(BIN)/pytest -m external

# The tests, on the oldest release that pyproject.toml allows of each dependency and extra.
# Those use parts of newer libraries that are deprecated.
test-oldest: $(VENV)/dev.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile --quiet --python $(OLDEST) --resolution lowest-direct --all-extras \
		pyproject.toml -o $(OLDEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) -r $(OLDEST)/pins.txt --group dev --editable .
	$(OLDEST)/bin/$(PYTEST) -W ignore::DeprecationWarning

lint: $(VENV)/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(VENV)/dev.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

benchmark-tools: $(VENV)/dev.installed $(VENV)/benchmarks.installed

# Write model_store/iris, and this format's stores under tests/stores, afresh.
stores: $(VENV)/dev.installed
	$(BIN)/python -m tests.stores.write

# Pin what pyproject.toml asks for. `make pins PIN_OPTIONS=--upgrade` moves to newer releases.
pins: $(VENV)/dev.installed
	$(COMPILE) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml -c requirements/dev.txt -o requirements/base.txt
	for group in serve serve-encoders build benchmarks; do \
		$(COMPILE) --group $$group -c requirements/dev.txt -o requirements/$$group.txt || exit; \
	done

$(VENV)/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --require-hashes -r $<
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q service
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
