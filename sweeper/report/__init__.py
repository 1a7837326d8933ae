"""The report turns records into frames, statistics, tables, figures and one HTML page."""
