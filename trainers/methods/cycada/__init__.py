"""CyCADA and its pixel phase."""
