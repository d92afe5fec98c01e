"""Benchmarks: `make bench DATA=folder`. Each module in `suites` measures one part of the product."""
