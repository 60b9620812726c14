"""Kernel k-means: each point goes to the cluster whose mean in feature space is nearest."""
