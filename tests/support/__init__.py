"""What several test modules, or the tests and the benchmarks, share. It holds no tests."""
