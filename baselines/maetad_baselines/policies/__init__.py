"""Policies, and finding one by name or path."""
