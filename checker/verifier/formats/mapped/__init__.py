"""Reads the logs of other programs as a trace, through a mapping or flags. Start at `judge`."""
