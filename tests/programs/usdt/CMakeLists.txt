# One set of USDT probes, built in the ways that change their notes. See ../stacks for the macro.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(outputs)

macro(usdt_program name)
  stack_program(${name} ${here}/probes.c gcc -DPROVIDER=ringside_test ${ARGN} ${here}/probes.c -o ${name})
endmacro()

usdt_program(pie -O2 ${here}/main.c)
usdt_program(unoptimised -O0 ${here}/main.c)
usdt_program(no_pie -O2 -no-pie -fno-pie ${here}/main.c)
usdt_program(lld -O2 -fuse-ld=lld -Wl,-z,separate-loadable-segments ${here}/main.c)
usdt_program(lld_packed -O2 -fuse-ld=lld ${here}/main.c)
usdt_program(i386 -O2 -m32 -no-pie -fno-pie -idirafter /usr/include/x86_64-linux-gnu ${here}/main.c)
usdt_program(libfire.so.1 -O2 -shared -fpic -Wl,-soname,libfire.so.1)
stack_program(with_library libfire.so.1
    gcc ${here}/main.c libfire.so.1 -Wl,-rpath,${CMAKE_CURRENT_BINARY_DIR} -o with_library)

add_custom_target(usdt_programs ALL DEPENDS ${outputs})
