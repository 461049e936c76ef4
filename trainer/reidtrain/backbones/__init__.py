"""Pixels to feature maps, by any timm model. `create.py` builds one, and `backbone.py` says what it must do."""
