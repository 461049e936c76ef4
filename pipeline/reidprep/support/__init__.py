"""The plumbing that both packages share: errors, files, settings, messages, images, tensors and devices."""
