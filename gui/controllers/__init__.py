"""Controllers that keep results, playback and the theme in sync with the document."""
