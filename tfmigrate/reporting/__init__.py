"""Reports. Each output format is a module with a render(report) function."""
