"""Converts exceptions to messages for the user."""


def format_error(error: Exception) -> str:
    """Return an error as a message for the user."""
    if isinstance(error, MemoryError):
        return "There is not enough memory for this."
    if isinstance(error, ValueError | OSError):
        return str(error)
    return f"Something went wrong inside Modescope ({type(error).__name__}: {error}). Your data is unchanged."
