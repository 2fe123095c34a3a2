"""Only what models registered by citydesk 0.1 import: MLflow keeps their code as it was."""
