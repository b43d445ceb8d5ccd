channels: [conda-forge]
dependencies:
  - postgresql=17
