"""The fault run: writers, readers and a checker, while servers are killed, frozen and cut off."""
