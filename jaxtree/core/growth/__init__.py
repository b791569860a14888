"""Growing a tree level by level, from codes."""
