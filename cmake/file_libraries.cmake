# What file formats, archives and remote file systems link.
foreach(name archive curl expat freexl iconv uchardet z)
  find_library(${name}_library ${name} REQUIRED)
  target_link_libraries(libculvert PUBLIC ${${name}_library})
endforeach()
