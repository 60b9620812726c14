"""The clustering methods, their registry, and the pipeline that fits and labels a point set."""
