PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Variables reach the commands through the environment, so their values stay text. One that is
# set but empty is passed on and refused: IMAGE=$UNSET must not test the default image.
CLUSTER := $${PROFILE+--profile "$$PROFILE"} $${K8S+--kubernetes "$$K8S"} \
	$${SUITE+--suite "$$SUITE"}

.PHONY: e2e test test-long test-vm lint unit smoke example install gate matrix bench soak prove lock \
	promises

e2e: install
	@$(BIN)/bootgate run $(CLUSTER) $${IMAGE+--image "$$IMAGE"} $(if $(ARGS),-- $(ARGS))

gate: install
	@$(BIN)/bootgate gate --candidate "$$CANDIDATE" $${BASELINE+--baseline "$$BASELINE"} \
		$(CLUSTER) $(ARGS)

matrix: install
	@$(BIN)/bootgate matrix run $${CELLS+"$$CELLS"} $${SUITE+--suite "$$SUITE"} $(ARGS)

bench: install
	@$(BIN)/bootgate bench $(ARGS)

soak: install
	@$(BIN)/bootgate soak $(CLUSTER) $(ARGS)

prove: install
	@$(BIN)/bootgate prove $(FAULTS) $${ASSETS+--assets "$$ASSETS"} $(ARGS)

# One after the other, even under -j: the last two both need the processor.
test: lint
	$(MAKE) smoke
	$(MAKE) unit

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

unit: install
	$(BIN)/pytest tests -m 'not long'

test-long: install
	$(BIN)/pytest tests -m 'long and not vm'

test-vm: install
	$(BIN)/pytest tests -m vm

smoke: install
	$(BIN)/bootgate run --suite smoke

example: install
	$(BIN)/bootgate run --profile examples/own-network/profile.yaml -- examples/own-network

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Setting up .venv"
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
		[ "$$(id -u)" = 0 ] && apt-get -qq update && apt-get -qq install python3-venv; } || { \
		echo "Python's venv module is missing: sudo apt-get install python3-venv"; exit 3; }
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@$(BIN)/python -m compileall -q src
	@touch $@

lock:
	{ echo '# Written by `make lock`.'; $(BIN)/pip freeze --exclude-editable; } > constraints.txt

promises: install
	$(BIN)/python -m bootgate.selftest.promises > docs/promises.md
