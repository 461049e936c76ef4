"""From cache rows to augmented batches on the training device."""
