"""Helps small models use tools: finds calls in their text, and corrects misspelt ones.

Invariant: this only changes a reply before it is recorded. The result is an ordinary call, which
takes the ordinary path. A call that is ambiguous or was cut off is left alone.
"""
