"""A process that sees the project as a fresh copy, and whose reads are observed."""
