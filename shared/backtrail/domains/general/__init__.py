"""Any document that cites its sources."""
