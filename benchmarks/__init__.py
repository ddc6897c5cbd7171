"""Times swa beside its peers. Run `python3 -m benchmarks --help` in the checkout."""
