"""The window's file operations: open, save, export and autosave."""
