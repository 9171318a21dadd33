"""POST /v1/query, and the commands that find what to guard."""
