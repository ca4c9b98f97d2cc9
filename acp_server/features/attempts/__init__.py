"""`/attempts`: has a task tried several times in copies of the project, and offers the best try.

Invariant: only test runs rank the tries, never a model. The user's files change by one ordinary
edit, the winner's, and not at all if every try fails.
"""
