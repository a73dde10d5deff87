"""Inhibited Self-Attention: the rules, and their way into a stock backbone."""
