"""The document, its undo history, and immutable analysis results."""
