"""Brings the verdict into a session: its gates, its tool, and `/verify`, `/accept` and `/skip`."""
