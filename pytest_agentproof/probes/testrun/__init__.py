"""Watches pytest or Django's runner from inside the project's own test command. python_site.py loads it."""
