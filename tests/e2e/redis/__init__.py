"""What keysieve keeps in Redis: mirrors, shared rows and the scan lock."""
