"""The Optuna search, and what it found."""
