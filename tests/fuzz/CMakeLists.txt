# Every fuzz target is in one program, which scripts/fuzz runs.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ringside_fuzz ${sources} ../support/tracepoints.cc)
target_include_directories(ringside_fuzz PRIVATE ..)
target_link_libraries(ringside_fuzz PRIVATE ringside_cli)
target_link_options(ringside_fuzz PRIVATE -fsanitize=fuzzer)
set_target_properties(ringside_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(binaries.cc PROPERTIES
    COMPILE_DEFINITIONS SEED_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

# ELF files of a few kilobytes, as seeds.
set(source ${CMAKE_CURRENT_SOURCE_DIR}/seed.c)
set(small gcc -O2 -shared -fPIC -nostdlib -fuse-ld=bfd -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
    -fdebug-prefix-map=${CMAKE_CURRENT_BINARY_DIR}=. -Wl,-z,noseparate-code,-z,norelro ${source})
set(seeds dwarf5.elf dwarf4.elf i386.elf packed.elf mini.elf)
add_custom_command(OUTPUT ${seeds} DEPENDS ${source} VERBATIM
    COMMAND ${small} -gdwarf-5 -o dwarf5.elf
    COMMAND ${small} -gdwarf-4 -fno-asynchronous-unwind-tables -fcf-protection -o dwarf4.elf
    COMMAND ${small} -m32 -o i386.elf
    COMMAND ${small} -g -gz -Wl,--no-eh-frame-hdr -o packed.elf
    COMMAND objcopy --only-keep-debug i386.elf mini
    COMMAND xz -f -0 --check=none mini
    COMMAND objcopy --strip-all --add-gnu-debuglink=packed.elf
            --add-section .gnu_debugdata=mini.xz i386.elf mini.elf)
add_custom_target(fuzz_seeds DEPENDS ${seeds})
add_dependencies(ringside_fuzz fuzz_seeds)
