"""Turns: the router, the orchestrator and the context that they are given."""
