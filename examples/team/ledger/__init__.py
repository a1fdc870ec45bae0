"""Sums expenses by category."""
