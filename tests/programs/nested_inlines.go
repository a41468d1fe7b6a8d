// A page fault under an inlined call.
package main

var untouched [1 << 20]byte

//go:noinline
func landmark() {
	untouched[1<<18] = 1
}

func inner() {
	landmark() /* inner */
}

func main() {
	inner() /* main */
}
