"""The rules. Each module has a check(module) function; catalog.py lists them."""
