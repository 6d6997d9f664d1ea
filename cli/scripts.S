// Defines copy_receiver, which copy.h declares.
.section .rodata
.global copy_receiver
copy_receiver:
    .incbin "cli/receive.sh"
    .byte 0

.section .note.GNU-stack, "", %progbits
