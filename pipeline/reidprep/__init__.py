"""Turn images of people into one HDF5 cache of pixels, masks, edges and part boxes."""
