"""What the tests drive keysieve and its databases with. tests/rig starts the servers."""
