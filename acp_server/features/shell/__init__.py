"""Runs the model's shell commands, in the foreground or as background tasks."""
