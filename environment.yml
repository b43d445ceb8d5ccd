# What builds culvert, and the libraries it links.
channels: [conda-forge]
dependencies:
  - gxx=15
  - cmake=4
  - ninja=1
  - ccache=4
  - mold=2
  - libarrow=25
  - libparquet=25
  - libpq=18
  - mariadb-connector-c=3.4
  - openssl=3
  - simdjson=4
  - yaml-cpp=0.8
  - nlohmann_json=3.12
  - cli11=2
  - gtest=1
