"""Runs the old and the new input pipelines in the user's own interpreter, and compares what they give."""
