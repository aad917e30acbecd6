"""Run by Alembic, inside the transaction that `upgrade` was given."""

from alembic import context

from crowdpilot.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table="crowdpilot_version",
    render_as_batch=True,
)
context.run_migrations()
