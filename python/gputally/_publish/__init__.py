"""This package implements `gputally publish`, which sends results to W&B or MLflow."""
