"""Mean shift: ascent, modes and basins."""
