"""One guard over many tables in several databases."""
