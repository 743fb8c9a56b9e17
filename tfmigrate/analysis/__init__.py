"""Facts about the user's code, computed on demand and shared by all rules."""
