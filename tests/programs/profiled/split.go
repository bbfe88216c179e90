// Spends 50, 30 and 20 percent of its time under half, third and fifth.
package main

var sink uint32 = 1

//go:noinline
func burn(steps int) uint32 {
	value := sink
	for ; steps > 0; steps-- {
		value = value*1664525 + value>>13
	}
	return value
}

//go:noinline
func half(unit int) { sink = burn(5 * unit) }

//go:noinline
func third(unit int) { sink = burn(3 * unit) }

//go:noinline
func fifth(unit int) { sink = burn(2 * unit) }

func main() {
	for unit := 150000; unit < 250000; unit += 500 {
		half(unit)
		third(unit)
		fifth(unit)
	}
}
