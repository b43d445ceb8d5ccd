channels: [conda-forge]
dependencies:
  - lzop
