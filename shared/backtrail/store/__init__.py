"""The store: tables, migrations, batches and the call journal."""
