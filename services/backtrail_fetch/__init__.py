"""Papers, abstracts and filings from public sources."""
