"""Undo, redo, rewind and fork.

Invariant: a change of the user's is kept by merging, or they are asked. Every question comes before
the first write, and whatever an undo overwrites, a redo brings back.
"""
