"""Starts commands and git, holds them to their limits, and ends what they leave behind."""
