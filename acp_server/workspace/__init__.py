"""Reads, writes, searches and watches the user's project, on disk and in the editor's buffers.

Invariant: the user's work is never lost. A write changes only the bytes that the edit names, and
no process outlives its owner.
"""
