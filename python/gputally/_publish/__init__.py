"""gputally publish."""
