"""Renders scenes to pixels, figures and animations, without Qt."""
