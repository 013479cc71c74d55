# Only the dependencies: jobs run the copy of the package that the workflow came with.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - aioftp >=0.26,<1
  - aiohttp >=3.12,<4
  - click >=8.2,<9
  - filelock >=4.2,<5
  - jinja2 >=3.1,<4
  - jsonschema >=4.18,<5
  - msgspec >=0.21,<1
  - openpyxl >=3.1,<4
  - python-isal >=1.7,<2
  - pyyaml >=6,<7
  - rich >=13,<16
  - truststore >=0.10,<1
