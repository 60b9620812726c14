"""Icons and example scenes."""
