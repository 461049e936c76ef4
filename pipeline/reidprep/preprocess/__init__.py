"""From pixels to a mask, edges and part boxes: the same code for the cache, for inference and for ONNX."""
