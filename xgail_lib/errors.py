"""The one error that the library raises on purpose."""


class InputError(ValueError):
    """A file, argument or model cannot be used. The message gives the cause and the cure."""
