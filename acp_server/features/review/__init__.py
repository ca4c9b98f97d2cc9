"""One review for a whole turn: its files, their hunks, its verdict, and taking parts back.

Invariant: a review is worked out anew from the journal and the files as they are. Clients draw it
and keep no state of their own.
"""
