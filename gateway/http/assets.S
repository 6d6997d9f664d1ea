// The table of the console's files, as console.c reads it. The Makefile builds them.
.macro asset name, type
    .pushsection .rodata
1:  .asciz "\name"
2:  .asciz "\type"
3:  .incbin "build/console/\name"
4:  .incbin "build/console/\name\().gz"
5:
    .popsection
    .dc.a 1b, 2b, 3b, 4b, 4b, 5b
.endm

.section .data.rel.ro, "aw"
.balign 8
.global console_assets
console_assets:
asset index.html, "text/html; charset=utf-8"
asset icon.svg, "image/svg+xml"
asset main.js, "text/javascript; charset=utf-8"
asset main.css, "text/css; charset=utf-8"
asset terminal.js, "text/javascript; charset=utf-8"
asset terminal.css, "text/css; charset=utf-8"
.dc.a 0, 0, 0, 0, 0, 0

.section .note.GNU-stack, "", %progbits
