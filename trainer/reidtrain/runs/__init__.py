"""What a run stores: its folder, the files of tensors in it, and the migration of earlier formats."""
