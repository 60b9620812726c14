"""The canvas's mouse tools, one per module."""
