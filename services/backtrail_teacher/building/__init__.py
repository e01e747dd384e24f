"""E2E-APE: building a policy from rollouts, with no prompt edited by hand."""
