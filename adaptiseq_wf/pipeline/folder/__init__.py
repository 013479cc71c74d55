"""What an output folder shows: its tables, samplesheet, report and status."""
