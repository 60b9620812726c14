"""Kernels, bandwidths, and exact and approximate evaluation of the weighted kernel sum."""
