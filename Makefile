# Needs Python, git and make. Without uv on the PATH, it is installed into .tools.
UV := $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: demo test lint bench

demo: $(UV)
	$(UV) run --no-dev recgate demo

test: $(UV)
	$(UV) run pytest -n 2 --dist worksteal

lint: $(UV)
	$(UV) run ruff check
	$(UV) run ruff format --check
	$(UV) run mypy
	$(UV) run lint-imports

bench: $(UV)
	UV=$(UV) $(UV) run python benchmarks/peers.py

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
