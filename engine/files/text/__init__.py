"""Decoding and splitting of text, and inference of a table's layout and column types from its cells."""
