/* A stand-in for an arm64 kernel, for the trace encoder to walk through. It never runs. */
	.macro function name
	.globl \name
	.type \name, %function
\name:
	.endm

	.text
	.globl _text, _stext, _etext, kernel_load, kernel_switch, kernel_exit
_text:
_stext:
function vectors
	.rept 16
	stp x0, x1, [sp, -16]!
	b handle
	.balign 0x80
	.endr
	.size vectors, . - vectors

function handle
	mrs x0, esr_el1
	bl serve
	ldp x0, x1, [sp], 16
kernel_exit:
	eret
	.size handle, . - handle

function serve
	add x1, x0, 8
kernel_load:
	ldr x1, [x1]
	msr contextidr_el1, x1
	isb
kernel_switch:
	mov x0, 0
	ret
	.size serve, . - serve
_etext:
