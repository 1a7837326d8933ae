"""From YAML, with the line of every key, through layers to a validated study."""
