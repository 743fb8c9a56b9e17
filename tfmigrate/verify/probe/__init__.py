"""The part of `verify` that runs inside the user's program.

This package is copied next to a `sitecustomize` module on the program's PYTHONPATH. It must run on Python 2.7 and on
every Python 3, may import nothing of tfmigrate, and never imports TensorFlow before the program does.
"""
