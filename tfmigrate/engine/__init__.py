"""Runs the rules and applies their fixes in memory, pass by pass."""
