# A Mole pipeline that needs no server: one read feeds two files.
#   culvert run examples/orders-to-files.yaml -i OUT=/tmp/orders
pipeline:
  name: orders-to-files
  source:
    type: file
    config:
      path: examples/orders.csv
      exclude_columns: [note]
  sinks:
    - type: file
      config: { path: "${OUT:out}/orders.parquet", mode: replace }
    - type: file
      config: { path: "${OUT:out}/orders.jsonl", mode: replace, column_map: { customer: buyer } }
