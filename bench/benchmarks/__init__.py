"""Each module here is one benchmark: a docstring, and `run(bench: Bench) -> Iterator[Row]`."""
