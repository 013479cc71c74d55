"""What a request needs: its units, their outputs and their sizes."""
