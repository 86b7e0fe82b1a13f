"""Frozen values read from a fit."""
