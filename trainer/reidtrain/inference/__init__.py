"""A trained model at work: on caches, on raw images, in searches and as ONNX."""
