// Spends its time in main.leaf, which has no frame, under main.(*job).middle and main.main.
package main

type job struct{ sum uint64 }

//go:noinline
func leaf(x uint64) uint64 {
	for i := 0; i < 100000; i++ {
		x = x*6364136223846793005 + 1
	}
	return x
}

//go:noinline
func (j *job) middle() {
	j.sum += leaf(j.sum)
}

func main() {
	var j job
	for i := 0; i < 800; i++ {
		j.middle()
	}
}
