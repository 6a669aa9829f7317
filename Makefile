PYTHON ?= python3
BIN = .venv/bin
TESTS ?=

.PHONY: run test lint verify clients model rivals bench lock

run: .venv/installed
	@$(BIN)/scrimp

test: .venv/installed
	tests/offline $(BIN)/pytest -n 2 $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for system in linux darwin win32; do \
		$(BIN)/mypy --platform $$system --cache-dir .mypy_cache/$$system || exit; \
	done
	$(BIN)/lint-imports

# Only a release archive has a manifest.
verify:
	[ ! -e PKG-INFO ] || $(PYTHON) scripts/manifest.py
	$(MAKE) lint test

clients: .clients/package.json

model: .venv/installed
	SCRIMP_HOME=.models $(BIN)/scrimp skeleton --download-model --allow-network

rivals: .bench_cache/headroom/installed

bench: .venv/installed clients
	tests/offline $(BIN)/python bench/run.py $(BENCH)

# Needs uv. The output names no index. onnxruntime has no wheels for Python 3.15.
lock:
	echo "onnxruntime; python_version < '3.15'" | uv pip compile --override /dev/stdin \
		--quiet --upgrade --universal --python-version 3.14 --no-header --no-annotate \
		pyproject.toml --all-extras --group dev -o requirements-dev.txt

# Without --clear, an environment keeps the Python that first made it.
.venv/installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit(sys.argv[1])' \
		"scrimp needs Python 3.14 or later. Name one: make PYTHON=python3.15 $(MAKECMDGOALS)"
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.bench_cache/headroom/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'headroom-ai[proxy]==0.42.0'
	touch $@

# The tests' PATH has only the clients' folder and the system's, so Node.js is linked there.
.clients/package.json: tests/clients.json
	mkdir -p .clients
	cp $< $@
	cd .clients && npm install --engine-strict --no-audit --no-fund --no-package-lock \
		|| { rm -f package.json; exit 1; }
	ln -sf "$$(node -p process.execPath)" .clients/node_modules/.bin/node
