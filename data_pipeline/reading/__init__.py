"""Users' files as they save them: photos, tables and landmarks."""
