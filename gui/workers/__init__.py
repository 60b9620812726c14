"""Worker threads, and the computations that run on them."""
