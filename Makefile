PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Variables reach the commands through the environment, so their values stay text. One that is
# set but empty is passed on and refused: IMAGE=$UNSET must not test the default image.
CLUSTER := $${PROFILE+--profile "$$PROFILE"} $${K8S+--kubernetes "$$K8S"} \
	$${SUITE+--suite "$$SUITE"}

.PHONY: smoke-bare test-quick rehearse
.PHONY: e2e test test-long test-vm lint unit smoke example install gate matrix bench soak prove lock \
	reference

e2e: install
	@$(BIN)/bootgate run $(CLUSTER) $${IMAGE+--image "$$IMAGE"} $(if $(ARGS),-- $(ARGS))

gate: install
	@$(BIN)/bootgate gate --candidate "$$CANDIDATE" $${BASELINE+--baseline "$$BASELINE"} \
		$(CLUSTER) $(ARGS)

matrix: install
	@$(BIN)/bootgate matrix run $${CELLS+"$$CELLS"} $${SUITE+--suite "$$SUITE"} $(ARGS)

bench: install
	@$(BIN)/python -m selftest bench $(ARGS)

soak: install
	@$(BIN)/python -m selftest soak $(CLUSTER) $(ARGS)

prove: install
	@$(BIN)/python -m selftest prove $(FAULTS) $${ASSETS+--assets "$$ASSETS"} $(ARGS)

# One after the other, even under -j: the last two both need the processor.
test: lint
	$(MAKE) smoke-bare
	$(MAKE) unit

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

unit: install
	$(BIN)/pytest tests -m 'not long'

test-quick: install
	$(BIN)/pytest tests -m 'not real and not long and not browser'

test-long: install
	$(BIN)/pytest tests -m 'long and not vm'

test-vm: install
	$(BIN)/pytest tests -m vm

smoke: install
	$(BIN)/bootgate run --suite smoke

# On an image like kindest/node: containerd 2, and no more than that has.
smoke-bare: install
	$(BIN)/bootgate image build --containerd 2.2.0 --bare --tag localhost/bootgate/bare:latest
	$(BIN)/bootgate gate --suite smoke --candidate localhost/bootgate/bare:latest

rehearse: install
	@for engine in $${ENGINE-docker podman}; do \
		$(BIN)/python tests/rehearsal/rehearse.py "$$engine" $(STEPS) || exit; done

example: install
	$(BIN)/bootgate run --profile examples/own-network/profile.yaml -- examples/own-network

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || { \
		echo "bootgate needs Python 3.10 or later, and $(PYTHON) is $$($(PYTHON) -V 2>&1)."; \
		echo "Name another with: make PYTHON=python3.12"; exit 3; }
	@echo "Setting up .venv"
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
		[ "$$(id -u)" = 0 ] && apt-get -qq update && apt-get -qq install python3-venv; } || { \
		echo "Python's venv module is missing: sudo apt-get install python3-venv"; exit 3; }
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@$(BIN)/python -m compileall -q src
	@touch $@

# For every Python that is supported. Pins that still fit stay; ARGS=--upgrade renews them.
lock: install
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.10 --no-annotate --extra dev \
		--custom-compile-command 'make lock' --output-file constraints.txt pyproject.toml $(ARGS)

reference: install
	$(BIN)/python -m selftest.reference
