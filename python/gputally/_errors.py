"""This module defines the exceptions that the package raises."""


class Error(Exception):
    """This is the base class of gputally's errors."""


class ReadError(Error):
    """An input or output is unreadable, damaged or past a limit."""


class FormatError(ReadError):
    """An input is not a profile that gputally reads."""


class ChangedError(ReadError):
    """An input has changed, gone or appeared since it was loaded."""


class OutOfMemoryError(ReadError, MemoryError):
    """A query needs more memory than `max_memory` allows, or than there is."""


class UsageError(Error, ValueError):
    """An option or value is wrong."""


class NoMatchError(Error, LookupError):
    """A selection matches nothing."""


class RecordError(Error):
    """A recording cannot start."""


class PublishError(Error):
    """The upload to W&B or MLflow failed or was incomplete."""
