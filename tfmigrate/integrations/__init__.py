"""Adapters for other codemod tools. Each sees one file at a time."""
