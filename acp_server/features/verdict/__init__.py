"""Brings the verdict into a session: its gates, and `/verify`, `/diff` and `/skip`."""
