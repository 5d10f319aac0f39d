"""Internal. Files: users' tables, and our own archives."""
