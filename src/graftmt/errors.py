"""The one exception that stands for a user's mistake."""


class GraftError(Exception):
    """A problem that the user can fix. The message gives the cause, then the remedy."""
