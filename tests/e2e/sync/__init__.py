"""Building a guard's filter: its kind, its turn to scan, and its snapshot."""
