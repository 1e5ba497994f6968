"""Running code that cannot reach the network, our keys, or files outside one folder."""
