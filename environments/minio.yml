channels: [conda-forge]
dependencies:
  - minio-server
  - minio-client
