"""The answers that sweeper needs before it trains: inputs, groups, stages, code and labels."""
