"""Gathers what shows that a change was tested, beyond a suite that passes.

Invariant: a collector only reports what it found, in `Facts.collected`. The judge weighs it, and
nothing found here can turn another outcome into `verified`.
"""
