reads:
  # A row for each accession, of any kind and archive, or for local reads in fastq_1 and fastq_2.
  samples: samples.csv
  outdir: results/reads
  # Commit this file too: with it, everyone who runs the pipeline gets the same reads.
  lock: reads.lock.tsv
  # accessions: [GSE142485] # further reads, under the archive's names
  # where: [library_strategy=RNA-Seq]
  # cache: /data/read-cache
