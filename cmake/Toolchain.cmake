set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

# Relative paths let checkouts in different folders share one cache.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_library(ringside_options INTERFACE)
target_include_directories(ringside_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
# Designated initialisers leave out the members that keep their defaults.
target_compile_options(ringside_options INTERFACE
    -Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers)
if(RINGSIDE_WERROR)
  target_compile_options(ringside_options INTERFACE -Werror)
endif()

if(RINGSIDE_SANITIZE)
  # Several files at a time, which builds three times as fast.
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -D_GLIBCXX_ASSERTIONS")
  target_compile_options(ringside_options INTERFACE
      -fsanitize=address,undefined -fno-sanitize-recover=all -Wno-subobject-linkage)
  target_link_options(ringside_options INTERFACE -fsanitize=address,undefined)
endif()

find_program(MOLD ld.mold)
if(MOLD)
  target_link_options(ringside_options INTERFACE -fuse-ld=mold)
endif()
target_link_options(ringside_options INTERFACE -Wl,--as-needed)
