# Every target makes the virtual environment that it needs; only Python 3.11+ and make are required.
PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo
PEERS_VENV ?= .venv-peers
DEMO := build/demo
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
SOURCES := pyproject.toml constraints.txt
# Installed without their dependencies, which hold another TensorFlow and much that no decoder needs.
MODEL_GARDEN := tf-models-official==2.20.0 tf-keras==2.22.0

.PHONY: demo test test-peers lint format check-install bench bench-growth bench-look-alikes fuzz clean

# Pack, inspect and verify a drawn sample, or IMAGES=folder. Installs no TensorFlow.
demo: $(DEMO_VENV)/.installed
	rm -rf $(DEMO)/out
ifndef IMAGES
	$(DEMO_VENV)/bin/python examples/draw_images.py $(DEMO)/images
endif
	$(DEMO_VENV)/bin/recordsmith pack "$${IMAGES:-$(DEMO)/images}" $(DEMO)/out/demo.tfrecords
	$(DEMO_VENV)/bin/recordsmith inspect $(DEMO)/out/demo.tfrecords --limit 1
	$(DEMO_VENV)/bin/recordsmith verify $(DEMO)/out/demo.tfrecords --html $(DEMO)/report.html
	@echo "The report with pictures is $(DEMO)/report.html"

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest --numprocesses auto --maxprocesses 4 $(ARGS)

# With PyTorch, Grain, `tfrecord`, the Model Garden and pycocotools, which are too large for CI.
test-peers: $(PEERS_VENV)/.installed
	$(PEERS_VENV)/bin/python -m pytest tests/test_peers.py $(ARGS)

lint: $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict
	$(VENV)/bin/lint-imports

format: $(VENV)/.lint
	$(VENV)/bin/ruff check --fix-only .
	$(VENV)/bin/ruff format .

# Install a built wheel, and the git URL of this checkout, away from here, and use both.
check-install: $(VENV)/.lint
	bash .ci/check-install $(VENV)/bin/python

bench: $(VENV)/.test
	$(VENV)/bin/python -m benchmarks.speed $(ARGS)

bench-growth: $(VENV)/.test
	$(VENV)/bin/python -m benchmarks.growth $(ARGS)

bench-look-alikes: $(VENV)/.test
	$(VENV)/bin/python -m benchmarks.look_alikes $(ARGS)

fuzz: $(VENV)/.test
	$(VENV)/bin/python $(INSTALL) atheris
	$(VENV)/bin/python -m tests.fuzz $(ARGS)

clean:
	rm -rf build dist $(VENV) $(DEMO_VENV) $(PEERS_VENV)

$(DEMO_VENV)/.installed: $(SOURCES)
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/python $(INSTALL) --editable .
	touch $@

$(PEERS_VENV)/.installed: $(SOURCES)
	$(PYTHON) -m venv $(PEERS_VENV)
	$(PEERS_VENV)/bin/python $(INSTALL) --editable '.[peers]'
	$(PEERS_VENV)/bin/python $(INSTALL) --no-deps $(MODEL_GARDEN)
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(SOURCES)
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python $(INSTALL) --editable '.[$*]'
	touch $@
