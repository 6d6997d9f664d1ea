// Defines what embedded.h declares. The Makefile gives RUNNER_PATH.
.macro embed name, path
    .section .rodata
    .global \name, \name\()_size
\name:
    .incbin "\path"
1:
    .balign 4
\name\()_size:
    .int 1b - \name
.endm

embed embedded_runner, RUNNER_PATH
embed embedded_toolbox, toolbox/Dockerfile
embed embedded_vm, toolbox/vm.Dockerfile
embed embedded_compose, toolbox/compose.Dockerfile

.section .note.GNU-stack, "", %progbits
