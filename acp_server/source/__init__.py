"""Works on source text: parsing, matching, splicing and merging.

Invariant: nothing here reads or writes a file, or starts a process.
"""
