"""fleetrun's benchmarks. A new one is a module with a `run` function, and a row in __main__.py."""
