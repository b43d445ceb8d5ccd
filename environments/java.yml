# Only where PATH lacks a JDK or Maven.
channels: [conda-forge]
dependencies:
  - openjdk=17
  - maven=3
