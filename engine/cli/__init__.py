"""The command line: its parser, and `modescope cluster`."""
