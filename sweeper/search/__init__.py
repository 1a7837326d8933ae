"""This package wraps Optuna's samplers and pruners. It takes values, and knows nothing of runs."""
