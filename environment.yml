# adaptiseq-wf and sra-tools together: conda env create -f environment.yml
name: adaptiseq-wf
channels:
  - conda-forge
  - bioconda
dependencies:
  - python >=3.11
  - sra-tools >=3
  - pip
  - pip:
      - .  # the folder of this file
