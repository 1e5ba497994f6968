"""Skill discovery, and the gate that every action passes."""
