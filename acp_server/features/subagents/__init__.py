"""Subagents: sessions of their own, each of which lives for one call of its parent.

Invariant: a child may do nothing that its parent may not, and the user deals only with the parent.
However a child ends, the parent's call gets a result or stays parked with the child's question.
"""
