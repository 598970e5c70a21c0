PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test benchmark browser

demo: .venv/installed
	$(BIN)/polygon demo

test: .venv/installed browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

# The page is tested in Chromium. Only root can install it; for others that one test is skipped.
browser:
	@command -v chromium >/dev/null || [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null || \
		{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium; }

benchmark: .venv/installed
	$(BIN)/python benchmarks/speed.py $(ARGS)

.venv/installed: setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch --editable '.[dev,serve]'
	touch $@
