// Defines the scripts that copy.h declares.
.section .rodata
.global copy_packer, copy_receiver
copy_packer:
    .incbin "cli/pack.sh"
    .byte 0
copy_receiver:
    .incbin "cli/receive.sh"
    .byte 0

.section .note.GNU-stack, "", %progbits
