# require_serial keeps the changed files in one run, which a fix over several files needs.
- id: tfmigrate
  name: tfmigrate
  description: Rewrite TensorFlow 1 patterns, such as queue pipelines, in place.
  entry: tfmigrate run
  language: python
  types_or: [python, jupyter]
  exclude: (^|/)(\.ipynb_checkpoints|\.?venv|node_modules|site-packages)/
  require_serial: true
- id: tfmigrate-check
  name: tfmigrate check
  description: Fail on TensorFlow 1 patterns, such as queue pipelines, and change nothing.
  entry: tfmigrate check
  language: python
  types_or: [python, jupyter]
  exclude: (^|/)(\.ipynb_checkpoints|\.?venv|node_modules|site-packages)/
  require_serial: true
