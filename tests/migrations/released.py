"""Rebuild the database that an earlier release left."""

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData

from speechmill.store.search.terms import range_terms


def insert_rows(database, revision, rows):
    config, old = Config(), MetaData()
    config.set_main_option("script_location", "speechmill_migrations:.")
    with database.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
        old.reflect(connection)
        for table, row in rows:
            if table == "segments" and not database.file:  # as PostgreSQL's index has its terms
                terms = [*row["terms"].split(), *range_terms(row["document_id"])]
                row = row | {"terms": " ".join(f"'{term}'" for term in terms)}
            connection.execute(old.tables[table].insert(), row)
        if "documents" in old.tables and not database.file:
            connection.exec_driver_sql("SELECT setval('documents_id_seq', 100)")
