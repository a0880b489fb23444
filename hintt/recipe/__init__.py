"""What each numbered stage of a recipe does."""
