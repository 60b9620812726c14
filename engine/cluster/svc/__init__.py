"""Support vector clustering: the sphere solver, and contour and spectral labelling."""
