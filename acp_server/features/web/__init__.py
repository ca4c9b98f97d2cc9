"""The web: fetching a page, and searching.

Invariant: every host that is contacted has been through the permission path, a redirect's too, and
a connection goes to the very address that was checked.
"""
