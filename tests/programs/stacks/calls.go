// Is stepped through, one instruction at a time, from the first breakpoint to the second.
package main

import "runtime"

type counter struct{ total int }

//go:noinline
func leaf(n int) int {
	return n * 3 // line: leaf
}

//go:noinline
func (c *counter) add(n int) {
	c.total += leaf(n) // line: add
}

//go:noinline
func tour() {
	var c counter
	runtime.Breakpoint()
	c.add(2)
	runtime.Breakpoint()
}

func init() { runtime.LockOSThread() }

func main() { tour() }
