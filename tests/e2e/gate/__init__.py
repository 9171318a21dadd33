"""The gate, alone and in nginx."""
