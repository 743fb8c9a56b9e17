"""Files in and out: discovery, bytes to text and back, and safe writing."""
