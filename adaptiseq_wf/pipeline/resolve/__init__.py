"""From accessions to runs: what the archives answer, and what a folder keeps of it."""
