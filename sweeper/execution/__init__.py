"""Getting missing runs trained: what goes next, on which worker, and its record."""
