"""What happens to files once they are here: checks, conversion, merging and inspection."""
