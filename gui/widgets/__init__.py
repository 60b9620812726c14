"""Small controls that do not depend on the document."""
