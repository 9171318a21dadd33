"""What earlier releases stored still opens and works."""
