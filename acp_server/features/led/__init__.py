"""Led turns: for a small model the runtime decides each step, and the model only writes code.

A request goes through `intent`, `correcting`, `locating`, `prompts`, `assembling` and `choosing`.

Invariant: samples are tried in a trial tree. The user's files change only through ordinary
proposals, and the verdict is drawn by the usual judge.
"""
