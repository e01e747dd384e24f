"""Jobs, whose state the database owns: leases, attempts, and the loop that runs them."""
