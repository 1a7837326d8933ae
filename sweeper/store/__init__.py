"""Records, plans and claims on disk."""
