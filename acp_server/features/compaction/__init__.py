"""Keeping the conversation inside the model's window.

Invariant: only the model's context shrinks. The journal keeps everything, for the editor's replay
and for `search_history`, and no compaction depends on a model's reply being any good.
"""
