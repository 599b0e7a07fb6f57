class Error(Exception):
    """The base of gputally's errors."""


class ReadError(Error):
    """An input or output is unreadable, damaged or past a limit."""


class FormatError(ReadError):
    """An input is not a profile that gputally reads."""


class ChangedError(ReadError):
    """An input is no longer what it was when it was loaded."""


class UsageError(Error, ValueError):
    """An option or value is wrong."""


class NoMatchError(Error, LookupError):
    """A selection matches nothing."""


class RecordError(Error):
    """A recording cannot start."""


class PublishError(Error):
    """The tracker did not take everything."""
