"""Run by Alembic, on the connection that `upgrade` hands it."""

from alembic import context

from speechmill.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
