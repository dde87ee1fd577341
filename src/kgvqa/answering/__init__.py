"""Questions about photos, answered with their evidence."""
