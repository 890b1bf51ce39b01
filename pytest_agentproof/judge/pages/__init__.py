"""Comparing a page between the sides: which elements are the same, what changed, and what is damage."""
