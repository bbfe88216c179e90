# Programs whose CPU time is split in known shares, for live profiles. See ../stacks for the macro.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(outputs)

macro(split_program name)
  stack_program(${name} ${here}/split.c gcc -O2 -fomit-frame-pointer ${ARGN} ${here}/split.c -o ${name})
endmacro()

split_program(bfd -g)
split_program(frame_pointers -fno-omit-frame-pointer)
split_program(static -static)
split_program(no_pie -no-pie -fno-pie)
split_program(gold -fuse-ld=gold)
split_program(lld -fuse-ld=lld)
split_program(mold -fuse-ld=mold)
split_program(i386 -m32)
stack_program(stripped bfd objcopy --only-keep-debug bfd stripped.debug
    COMMAND objcopy --strip-all --add-gnu-debuglink=stripped.debug bfd stripped)

stack_program(go ${here}/split.go
    env GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/../stacks/go-cache CGO_ENABLED=0
    ${GO} build "-ldflags=-s -w" -o go ${here}/split.go)
stack_program(rust ${here}/split.rs ${RUSTC} -O ${here}/split.rs -o rust)

add_custom_target(profiled_programs ALL DEPENDS ${outputs})
