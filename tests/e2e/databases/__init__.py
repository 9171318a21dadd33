"""What holds on every kind of database: the contract of a source and a feed, keys, rows and logins."""
