"""Guarded access to this computer's network, files and processes."""
