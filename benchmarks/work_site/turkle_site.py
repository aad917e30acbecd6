# mypy: disable-error-code="import-not-found"
"""The peer's URLs. As a script, it sets up a database from the CSV on standard input."""

import sys

import django
from django.core.management import call_command
from django.db import connection, transaction
from django.urls import include, path

# Models cannot be imported before this.
django.setup()

from django.contrib.auth.views import LoginView  # noqa: E402
from turkle.models import Batch, Project  # noqa: E402

TEMPLATE = """<p>${text}</p>
<p>Is this review positive?</p>
<label><input type="radio" name="answer" value="yes" required> yes</label>
<label><input type="radio" name="answer" value="no"> no</label>
"""

urlpatterns = [
    path("", include("turkle.urls")),
    # Every page links to it.
    path("login/", LoginView.as_view(), name="login"),
]


def set_up() -> None:
    call_command("migrate", verbosity=0)
    with transaction.atomic():
        project = Project.objects.create(html_template=TEMPLATE, login_required=False)
        batch = Batch.objects.create(project=project, login_required=False, assignments_per_task=1)
        batch.create_tasks_from_csv(sys.stdin)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


if __name__ == "__main__":
    set_up()
