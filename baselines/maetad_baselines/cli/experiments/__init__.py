"""Rebuild a published table and its plots."""
