"""No figure goes through pyplot, so none opens a window or outlives its last reference."""
