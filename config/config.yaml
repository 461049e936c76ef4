# Each data set here gives the targets prepare_NAME, train_NAME, adapt_NAME and ablate_NAME.
# docs/data.md lists the settings. Top-level keys can also be given as `--config KEY=VALUE`.

raw: data/raw # sources are relative to this
caches: data
runs: runs
recipe: default
seeds: [0, 1] # train_NAME takes the first

datasets:
  market: &market
    source: Market-1501-v15.09.15
    where_to_get: Get Market-1501 from its authors; data/README.md has the address and the terms.
  market_mini:
    <<: *market
    subset: mini
  market_validation:
    <<: *market
    subset: validation
  duke:
    source: DukeMTMC-reID
    where_to_get: DukeMTMC-reID was withdrawn by its authors. This target is for those who hold a copy.
  msmt17: &msmt17
    source: MSMT17_V1
    where_to_get: MSMT17 needs an agreement with its authors; see data/README.md. For V2, use msmt17_v2.
  msmt17_v2:
    <<: *msmt17
    source: MSMT17_V2
  cuhk03: &cuhk03
    source: cuhk03-np
    folder: detected
    where_to_get: Get CUHK03-NP from its authors; data/README.md has the address and the terms.
  cuhk03_labeled:
    <<: *cuhk03
    folder: labeled
  demo:
    source: demo
    where_to_get: Draw it with `reidprep generate data/raw/demo`.
