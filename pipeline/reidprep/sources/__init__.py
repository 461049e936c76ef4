"""From a folder, zip or CSV to a checked list of images, each with its person, camera and split."""
