"""Parameter sweeps over σ and C, automatic parameter selection, and clustering metrics."""
