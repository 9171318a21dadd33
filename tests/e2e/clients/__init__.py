"""What applications ask keysieve with: Redis clients, the PHP and Java libraries, and the file mirror."""
