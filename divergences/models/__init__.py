"""Immutable, validated probability models."""
