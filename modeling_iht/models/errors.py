"""The one exception that stands for a user's mistake."""


class IHTError(ValueError):
    """Bad input, with a message that names the cause. The `iht` command prints it and exits with 2."""
