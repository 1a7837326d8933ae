"""The validators, which score a trained model without target labels."""
