VERSION := $(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed
IS_THE_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")'

# The first of these that is the version in .python-version. `make PYTHON=...` names another.
PYTHON ?= $(shell for python in python$(VERSION) python3 python $$(uv python find --system $(VERSION) 2>/dev/null); do \
  $$python $(IS_THE_VERSION) 2>/dev/null && echo $$python && break; done)

.PHONY: demo bundled test lint environment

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

# Trains the model that comes with the package, and records the answers that the tests hold it to.
bundled: $(INSTALLED)
	$(BIN)/snakemake prepare_market
	$(BIN)/reidtrain fit --cache data/market.h5 --recipe fast --epochs 6 --out runs/bundled --resume
	cp $(addprefix runs/bundled/,model.safetensors calibration.json recipe.yaml metrics.json log.csv) trainer/reidtrain/bundled
	$(BIN)/python tests/record_bundled.py

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# A virtual environment that is missing, broken or of another version is made afresh.
ifneq ($(shell $(BIN)/python $(IS_THE_VERSION) 2>/dev/null && test -x $(BIN)/pip && echo usable),usable)
$(INSTALLED): environment
endif

environment:
	$(if $(PYTHON),,$(error Install Python $(VERSION), from python.org or your package manager, and run this again))
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): pyproject.toml
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

data/raw/demo: | $(INSTALLED)
	$(BIN)/reidprep generate $@
