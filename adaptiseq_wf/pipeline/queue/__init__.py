"""The order of the work, its room on disk, and the user's step."""
