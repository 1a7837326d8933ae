"""MPFAN and its parts."""
