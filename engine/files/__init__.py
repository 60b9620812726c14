"""Reading and writing of data tables and project files."""
