"""The Agent Client Protocol, version 1, over stdio.

Invariant: only this package knows the wire format. It translates messages and makes no decisions.
"""
