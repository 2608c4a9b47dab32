"""The commands: each joins tables, the registry and the model."""
