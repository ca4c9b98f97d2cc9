"""Finds tool calls in a model's text: those that a server failed to parse, and those of our own
text protocol.

Invariant: pure. How a reply is cut into chunks never changes what is found in it, and a call that
was cut off is never completed.
"""
