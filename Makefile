PYTHON ?= python3
BIN := .venv/bin
DEVICE ?= auto
CHAPTER ?=

.PHONY: book html test check lint reproduce browser

book: .venv/ready  ## Execute every chapter with papermill, and build _build/html
	$(BIN)/python -m book.tools.execute --device $(DEVICE) $(CHAPTER)
	$(MAKE) html

html: .venv/ready  ## Build the pages from the notebooks as they were last executed
	$(BIN)/jupyter-book build . --warningiserror --nitpick --keep-going --quiet

test: lint html browser  ## Lint, types, tests, nbval, and the book in a browser
	$(BIN)/pytest
	$(BIN)/pytest --nbval --nbval-current-env notebooks

check: lint  ## The quick part of `make test`
	$(BIN)/pytest -q -m "not slow and not book"

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reproduce: .venv/ready  ## Retrain and rewrite data/; run it again to resume
	$(BIN)/python -m book.tools.execute --profile full --device $(DEVICE) $(CHAPTER)

browser: .venv/ready
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; } \
		|| $(BIN)/playwright install chromium

.venv/ready: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock --editable .
	touch $@
