"""Measures sonde beside perf, and compares the figures with sonde's targets."""
