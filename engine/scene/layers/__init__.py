"""Builders of a scene's layers: the background, the markers and the one-dimensional curve."""
