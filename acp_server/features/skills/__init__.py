"""Offers skills from files: as a tool for the model, and as slash commands for the user."""
