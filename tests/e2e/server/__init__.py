"""The listeners: HTTP, the Redis protocol, the metrics and the status page."""
