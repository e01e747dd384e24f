"""Chinese court judgments, rebuilt from statutes and earlier cases."""
