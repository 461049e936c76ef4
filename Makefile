PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint

demo: $(INSTALLED) data/raw/demo
	$(BIN)/snakemake prepare_demo
	$(BIN)/reidtrain fit --cache data/demo.h5 --recipe compact --set model.pretrained=false --out runs/demo --resume
	@printf '%s\n' '' 'That trained a model on drawn pedestrians, and scored it on others. Next:' '' \
	  '  source $(BIN)/activate' \
	  '  reidprep inspect data/demo.h5 --html runs/demo/cache.html' \
	  '  reidtrain report --model runs/demo --cache data/demo.h5 --out runs/demo/report.html' \
	  '  reidtrain search --model runs/demo --gallery data/raw/demo data/raw/demo/0001/c1_000.jpg' '' \
	  'For real data, see data/README.md, then:' '' \
	  '  snakemake prepare_market' \
	  '  reidtrain fit --cache data/market.h5'

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

data/raw/demo: | $(INSTALLED)
	$(BIN)/reidprep generate $@
