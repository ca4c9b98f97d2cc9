"""Letting any model act: its calls are found in its text, and mended where they are misspelt.

Invariant: this only changes a reply before it is recorded. Whatever comes of it is an ordinary
call, which takes the ordinary path. What has two readings, or was cut off, is left alone.
"""
