"""The database, which is the only truth: tables, migrations, the ledger and the outbox."""
