"""Reads the skills, hooks, plugins and other files of other agents into `catalog.py`'s types.

Invariant: reading runs nothing. What a project's file would run is in the catalog only if it is
trusted, and whatever is left out is there as `Skipped`, with its file and the reason.
"""
