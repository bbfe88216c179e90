# One build for the unit tests under ASan and UBSan and for the fuzz targets.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "RINGSIDE_SANITIZE needs clang: add -DCMAKE_CXX_COMPILER=clang++")
endif()

set(RINGSIDE_SANITIZE_LEVEL 0 CACHE STRING "The -O level: 0 builds fast, and 1 fuzzes fast")
set(CMAKE_CXX_FLAGS_RELEASE "-O${RINGSIDE_SANITIZE_LEVEL} -gline-tables-only -D_GLIBCXX_ASSERTIONS")

set(ignored ${CMAKE_CURRENT_LIST_DIR}/sanitizers.ignore)
target_compile_options(ringside_options INTERFACE
    -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function
    -fno-sanitize-recover=all -fsanitize-ignorelist=${ignored}
    -fsanitize-coverage-ignorelist=${ignored} -fno-sanitize-coverage=stack-depth
    "SHELL:-Xclang -fno-pch-timestamp"
    # Warnings are g++'s and clang-tidy's job.
    -w)
target_link_options(ringside_options INTERFACE -fsanitize=address,undefined)

# Parsing the libraries' headers would otherwise be most of the build.
function(ringside_share_precompiled_header)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cc CONTENT "")
  add_library(ringside_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
  target_link_libraries(ringside_precompiled PRIVATE ringside_options fmt::fmt)
  target_precompile_headers(ringside_precompiled PRIVATE
      <algorithm> <array> <charconv> <chrono> <cmath> <cstring> <deque> <functional> <map> <memory>
      <numeric> <optional> <set> <span> <string> <unordered_map> <variant> <vector>
      <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <fmt/format.h>
      <gtest/gtest.h>)
  foreach(folder IN LISTS ARGN)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    list(FILTER targets INCLUDE REGEX "^ringside|_test$")
    foreach(target IN LISTS targets)
      target_precompile_headers(${target} REUSE_FROM ringside_precompiled)
    endforeach()
  endforeach()
endfunction()
