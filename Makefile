# make demo   install, then show the box on a made-up newspaper
# make run    install, then train on the synthetic newspaper
# make test   install, then run the tests
#
# On Linux, PyPI's torch brings several GB of CUDA libraries. To leave them out:
#   make run TORCH_INDEX=https://download.pytorch.org/whl/cpu
# Only torch comes from there: that index may lack the pinned versions of its dependencies.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
TORCH_INDEX ?=

BIN := $(abspath $(VENV))/bin
PIP := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check -c constraints.txt
export PATH := $(BIN):$(PATH)

.PHONY: demo run test test-slow test-all lint bench install install-sentences params

run: $(VENV)/.installed
	"$(BIN)/citydesk" run

demo: $(VENV)/.installed
	"$(BIN)/citydesk" demo

test: $(VENV)/.installed-dev
	"$(BIN)/pytest" -n 2 -m "not slow"

test-slow: $(VENV)/.installed-dev
	"$(BIN)/pytest" -n 2 -m slow

test-all: $(VENV)/.installed-dev
	"$(BIN)/pytest" -n 2

# Needs npm and phpcs too: .ci/browsers installs them.
lint: $(VENV)/.installed-dev node_modules/.package-lock.json
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	node_modules/.bin/eslint --max-warnings 0 src
	phpcs --standard=PSR12 --exclude=PSR1.Files.SideEffects --extensions=php src

bench: $(VENV)/.installed-dev $(VENV)/peers/.installed
	"$(BIN)/python" benchmarks/run.py

install: $(VENV)/.installed-dev

# Without this, the tests of sentence models are skipped. They download a small model.
install-sentences: $(VENV)/.installed
	$(PIP) -e ".[sentences]"

# Rewrite this folder's project files after a setting or the template has changed.
params:
	"$(BIN)/python" -m citydesk.project.scaffold

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	@echo "Installing citydesk into $(VENV). The first time takes a few minutes."
	$(if $(TORCH_INDEX),$(PIP) --no-deps --index-url "$(TORCH_INDEX)" torch)
	$(PIP) -e .
	@touch "$@"

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP) -e ".[dev]"
	@touch "$@"

# ESLint, and axe-core for the browser tests.
node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

$(VENV)/peers/.installed: benchmarks/peers.txt | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -m venv "$(@D)"
	$(if $(TORCH_INDEX),"$(@D)/bin/python" -m pip install --quiet --no-deps --index-url "$(TORCH_INDEX)" -c constraints.txt torch)
	"$(@D)/bin/python" -m pip install --quiet --disable-pip-version-check -r benchmarks/peers.txt
	@touch "$@"
