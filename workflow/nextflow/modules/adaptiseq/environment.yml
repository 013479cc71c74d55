# adaptiseq-wf itself comes from PATH, so that it is the version these modules were shipped with.
channels:
  - conda-forge
  - bioconda
dependencies:
  - bioconda::sra-tools>=3.0.3
