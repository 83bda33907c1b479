"""The measurements behind the taxi chapters. Each study is a function from a `Lab` to a `Result`."""
