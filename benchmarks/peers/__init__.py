"""The separation loss written with public tools only: the tests' oracle, and the speed peers."""
