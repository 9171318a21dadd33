"""Django's own command, for the application `shop` on the database that DJANGO_DATABASE describes in JSON."""

import json
import os

import django
from django.conf import settings
from django.core.management import execute_from_command_line

settings.configure(DATABASES={"default": json.loads(os.environ["DJANGO_DATABASE"])}, INSTALLED_APPS=["shop"])
django.setup()
execute_from_command_line()
