"""The daemon as an operator runs it, with many guards and databases."""
