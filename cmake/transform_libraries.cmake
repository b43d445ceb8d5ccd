# What transforms link. DuckDB is not among them: it is loaded by the first job that has SQL.
foreach(name maxminddb pcre2-8 quickjs)
  find_library(${name}_library ${name} PATH_SUFFIXES quickjs REQUIRED)
  target_link_libraries(libculvert PUBLIC ${${name}_library})
endforeach()
