"""The terminal channel and the `localgem` command."""
