"""Applies the permission rules and the sandbox to a session's calls, and offers `/permissions`."""
