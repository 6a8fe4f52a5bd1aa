"""What a `Model` does: its snapshot, how that learns, and every search of it."""
