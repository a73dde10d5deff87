"""Attention: a reference by the plain formulas, and the fast paths that equal it."""
