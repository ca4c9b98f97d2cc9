"""Language servers: which are installed, and what they know of the code.

Invariant: a server only ever adds to a result. One that is missing, slow or broken never fails an
edit, and none starts before it is needed.
"""
