PYTHON ?= python3
BIN := .venv/bin
TOOL := $(BIN)/python -m book.tools
BUILD := $(BIN)/jupyter-book build . --all --warningiserror --nitpick --keep-going --quiet
DEVICE ?= auto
CHAPTER ?=
FRESH ?=
JOBS ?= 2
LOWEST := _build/lowest

.PHONY: book html pdf lab verify reproduce rehearse manifest assignments html-without-solutions bench \
	test check test-lowest lint unit-tests book-tests browser

book: .venv/ready  ## Execute every chapter with papermill, and build `_build/html`
	$(TOOL).execute --device $(DEVICE) --jobs $(JOBS) $(if $(FRESH),,--keep) $(CHAPTER)
	$(BUILD)

html: .venv/ready  ## Build the pages from the notebooks as they were last executed
	$(BUILD)

pdf: .venv/ready  ## Build `_build/latex/book.pdf`; needs XeTeX and latexmk
	@command -v xelatex >/dev/null && command -v latexmk >/dev/null \
		|| { echo "make pdf needs xelatex and latexmk. See book/commands.md for the packages."; exit 1; }
	$(BUILD) --builder latex
	cd _build/latex && LATEXOPTS=-halt-on-error XINDYOPTS= latexmk -pdf -dvi- -ps- -quiet book.tex

lab: .venv/ready  ## Open the chapters in JupyterLab, which it installs the first time
	$(BIN)/pip install --quiet --constraint requirements.lock jupyterlab
	$(BIN)/jupyter lab notebooks

verify: .venv/ready  ## Re-execute under nbval, and print recorded against recomputed figures
	$(TOOL).verify $(CHAPTER)

reproduce: .venv/ready  ## Retrain, and rewrite `data/`; run it again to resume
	$(TOOL).reproduce --device $(DEVICE) $(CHAPTER)

rehearse: .venv/ready  ## Walk that same path on a tiny budget and a copy of `data/`
	$(TOOL).reproduce --rehearse --device $(DEVICE) $(CHAPTER)

manifest: .venv/ready  ## Rewrite `data/manifest.json`, after `make book`
	$(TOOL).manifest

assignments: .venv/ready  ## Write student and solution notebooks to `_build/assignments`
	$(TOOL).assignments $(CHAPTER)

html-without-solutions: .venv/ready  ## Build the pages for a class, in `_build/class/_build/html`
	XGAIL_SOLUTIONS=no $(BUILD) --path-output _build/class

bench: .venv/ready  ## Time the library beside its peers
	$(BIN)/python -m benchmarks
	$(TOOL).manifest

# The longest parts come first, so that the cores finish together.
test: lint browser  ## Lint, types, tests, `verify`, `rehearse`, and the book in a browser
	OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --keep-going --jobs $(JOBS) \
		$(if $(filter output-sync,$(.FEATURES)),--output-sync) unit-tests rehearse verify book-tests

check: lint  ## The quick part of `make test`
	$(BIN)/pytest -q -m "not slow and not book"

test-lowest: .venv/ready  ## Test the main job on the lowest versions that `pyproject.toml` allows, torch aside
	$(TOOL).lowest $(LOWEST)
	$(LOWEST)/bin/python -m pytest -q tests/released tests/test_cli.py tests/test_pipeline.py \
		tests/test_storage.py tests/taxi/reading tests/taxi/test_prepare.py

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unit-tests: .venv/ready
	$(BIN)/pytest -q -m "not book"

book-tests: html
	$(BIN)/pytest -q -m book

browser: .venv/ready
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; } \
		|| $(BIN)/playwright install chromium

.venv/ready: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock --editable .
	touch $@
