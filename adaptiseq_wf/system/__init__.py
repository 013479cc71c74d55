"""Files under construction, threads and outside programs."""
