"""An operator's week, with Django's and Rails's migrations and each database's own tools."""
