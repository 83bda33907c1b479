"""The measurements behind chapters 7 to 11. Each study is a function from a `Lab` to a `Result`."""
