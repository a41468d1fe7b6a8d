/* Places for exceptions to strike, for the trace encoder to walk through. It never runs. */
	.macro function name
	.globl \name
	.type \name, %function
\name:
	.endm

	.text
function tour
	nop
tour_load:
	ldr x1, [x0]
tour_mrs:
	mrs x2, midr_el1
	mov x8, 172
tour_svc:
	svc 0
tour_after_svc:
	ldr x1, [x0]
tour_call:
	bl leaf
	cbz x0, tour_skip
	add x0, x0, 1
tour_skip:
	subs x3, x3, 1
	b.ne tour_load
	b tour
	.size tour, . - tour

function leaf
	add x0, x0, 2
leaf_return:
	ret
	.size leaf, . - leaf

function on_signal
	mov x8, 139
on_signal_svc:
	svc 0
	b tour
	.size on_signal, . - on_signal

	.section .note.GNU-stack, "", %progbits
