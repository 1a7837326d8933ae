"""This package trains the missing runs: it schedules jobs, places them and runs them."""
