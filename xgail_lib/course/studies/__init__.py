"""The experiments behind the book's figures. Each takes a `Lab` and returns a `Result`."""
