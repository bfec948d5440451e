PYTHON ?= python3
BIN := .venv/bin

.PHONY: lock
lock:
	{ echo '# Written by `make lock`.'; $(BIN)/pip freeze --exclude-editable; } > constraints.txt
