"""Toolkit-independent scene description, shared by the canvas and the figure writer."""
