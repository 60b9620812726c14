"""The user's data: a table, its columns' roles, and the points that they give."""
