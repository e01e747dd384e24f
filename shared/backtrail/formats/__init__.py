"""Files as people have them: folders, archives, tables of records, and documents as blocks of text."""
