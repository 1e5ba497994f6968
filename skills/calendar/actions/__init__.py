"""What the model can call. The modules that do the work load on first use."""
