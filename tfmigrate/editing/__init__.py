"""Fixes as data, and the tools that build them in the file's own style."""
