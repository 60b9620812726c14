"""The plot, its overlays and its mouse tools."""
