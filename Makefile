# Every target makes the virtual environment that it needs; only Python 3.11+ and make are required.
PYTHON ?= python3
VENV ?= .venv
LINT_VENV ?= .venv-lint
DEMO_VENV ?= .venv-demo
PEERS_VENV ?= .venv-peers
LOWEST_VENV ?= .venv-lowest
LOWEST_VENVS := $(LOWEST_VENV) $(LOWEST_VENV)-s3 $(LOWEST_VENV)-gcs
DEMO := build/demo
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
SOURCES := pyproject.toml constraints.txt
# Installed without their dependencies, which hold another TensorFlow and much that no decoder needs.
MODEL_GARDEN := tf-models-official==2.20.0 tf-keras==2.22.0
# Without cached bytecode, each process that a test starts would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install-test test test-lowest test-peers lint format check-install bench bench-growth bench-look-alikes fuzz clean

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

install-test: $(VENV)/.test

test: $(VENV)/.test
	$(VENV)/bin/python $(PYTEST) $(ARGS)

# At the lower bounds in pyproject.toml, without TensorFlow. The oldest s3fs and gcsfs each need
# another fsspec than our oldest, so each has an environment of its own.
test-lowest: $(LOWEST_VENVS:=/.installed)
	$(LOWEST_VENV)-s3/bin/python $(PYTEST) tests/storage/test_s3.py
	$(LOWEST_VENV)-gcs/bin/python $(PYTEST) tests/storage/test_gcs.py
	$(LOWEST_VENV)/bin/python $(PYTEST) $(ARGS)

# With PyTorch, pandas, Hugging Face's `datasets`, Grain, `tfrecord`, the Model Garden and
# pycocotools, which are too large for CI.
test-peers: $(PEERS_VENV)/.installed
	$(PEERS_VENV)/bin/python -m pytest tests/test_peers.py tests/test_peer_sources.py $(ARGS)

lint: $(LINT_VENV)/.installed
	$(LINT_VENV)/bin/ruff check .
	$(LINT_VENV)/bin/ruff format --check .
	$(LINT_VENV)/bin/mypy --strict
	$(LINT_VENV)/bin/lint-imports

format: $(LINT_VENV)/.installed
	$(LINT_VENV)/bin/ruff check --fix-only .
	$(LINT_VENV)/bin/ruff format .

# Install a built wheel, and the git URL of this checkout, away from here, and use both.
check-install: $(LINT_VENV)/.installed
	bash .ci/check-install $(LINT_VENV)/bin/python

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
	rm -rf build dist $(VENV) $(LINT_VENV) $(DEMO_VENV) $(PEERS_VENV) $(LOWEST_VENVS)

$(DEMO_VENV)/.installed: $(SOURCES)
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/python $(INSTALL) --editable .
	touch $@

$(PEERS_VENV)/.installed: $(SOURCES)
	$(PYTHON) -m venv $(PEERS_VENV)
	$(PEERS_VENV)/bin/python $(INSTALL) --editable '.[peers]'
	$(PEERS_VENV)/bin/python $(INSTALL) --no-deps $(MODEL_GARDEN)
	touch $@

$(LOWEST_VENV)/.installed: EXTRAS := dask,http,parquet,heif
$(LOWEST_VENV)-s3/.installed: EXTRAS := s3
$(LOWEST_VENV)-s3/.installed: ONLY := s3fs
$(LOWEST_VENV)-gcs/.installed: EXTRAS := gcs
$(LOWEST_VENV)-gcs/.installed: ONLY := gcsfs
# By uv, since pip would download one boto3 after another until one fits.
$(LOWEST_VENVS:=/.installed): pyproject.toml .ci/lowest_bounds.py
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python $(INSTALL) uv
	$(@D)/bin/python .ci/lowest_bounds.py $(ONLY) > $(@D)/bounds.txt
	$(@D)/bin/python -m uv pip install --quiet --constraint $(@D)/bounds.txt --editable '.[test-tools,$(EXTRAS)]'
	touch $@

$(LINT_VENV)/.installed: $(SOURCES)
	$(PYTHON) -m venv $(LINT_VENV)
	$(LINT_VENV)/bin/python $(INSTALL) --editable '.[lint]'
	touch $@

$(VENV)/.test: $(SOURCES)
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python $(INSTALL) --editable '.[test]'
	touch $@
