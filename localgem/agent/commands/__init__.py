"""The core's slash commands and buttons."""
