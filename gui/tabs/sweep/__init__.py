"""The Sweep tab: the clusterings over a range of σ."""
