"""Overlays, painted over a frame synchronously on the GUI thread and never exported."""
