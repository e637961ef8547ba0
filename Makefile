PYTHON ?= python3
# With SIZE=full, `make test` runs the slow tests and cases too.
SIZE := quick
BIN := .venv/bin
SOURCE := physics fitting datasets stage1_massindep stage2_resfit event_fit simulation pipeline
FILES := $(sort $(shell find $(SOURCE) -type f -not -path '*/__pycache__/*'))
# A strict editable install links file by file, so it is redone when the list of files changes.
LINKED := .venv/linked-$(firstword $(shell echo $(FILES) | cksum))
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check \
	--config-settings editable_mode=strict
# pip does this for a wheel, but not for an editable install.
BYTECODE := $(BIN)/python -c 'import argand, compileall; compileall.compile_dir(argand.__path__[0], quiet=1)'

.PHONY: demo test test-full lint install

demo: install
	test -f demo/analysis.toml || $(BIN)/argand example compass-demo demo
	$(BIN)/argand run demo/analysis.toml

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(if $(filter full,$(SIZE)),--full)

test-full:
	$(MAKE) test SIZE=full

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .venv && bin/mypy --config-file ../pyproject.toml -p argand
	$(BIN)/lint-imports

install: $(LINKED)

.venv/dependencies: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("argand needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[dev]'
	$(BYTECODE)
	rm -f .venv/linked-*
	touch $@ $(LINKED)

$(LINKED): | .venv/dependencies
	test -f $@ || $(INSTALL) --no-deps --editable .
	rm -f .venv/linked-*
	touch $@
