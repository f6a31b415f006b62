cmake_minimum_required(VERSION 3.21)
project(playlist C)

add_library(playlist src/playlist.c src/tags.c)
target_include_directories(playlist PUBLIC src)

enable_testing()
foreach(name editing totals tags)
  add_executable(test_${name} tests/test_${name}.c)
  target_link_libraries(test_${name} playlist)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()
