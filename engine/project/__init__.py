"""The project model and its serialization schema."""
