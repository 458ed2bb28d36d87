"""Generates headers, entry points and documentation from the operator declarations."""
