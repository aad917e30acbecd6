"""Importing this adds Mechanical Turk to moto.

moto has no public way to add a service, so every use of its internals is in this package.
"""

import re
import sys

from moto.backend_index import backend_url_patterns

from . import models, urls
from .models import marketplace

__all__ = ["marketplace"]

# moto finds a service by matching the URL in this list, then importing `moto.<service>`.
sys.modules["moto.mturk"] = models
backend_url_patterns.extend(("mturk", re.compile(base)) for base in urls.url_bases)
