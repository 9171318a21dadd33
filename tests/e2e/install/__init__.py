"""What a new user installs and follows: the packages and the tutorial."""
