"""Spatial indexes (k-d tree, hash grid and prefix-sum index) and union-find."""
