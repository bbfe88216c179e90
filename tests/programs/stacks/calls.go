// Is stepped through, one instruction at a time, from the breakpoint until add returns.
package main

import "runtime"

type counter struct{ total int }

//go:noinline
func leaf(n int) int {
	return n * 3 // line: leaf
}

// With no stack check, the scheduler cannot take over while the test is stepping.
//
//go:nosplit
//go:noinline
func (c *counter) add(n int) {
	c.total += leaf(n) // line: add
}

//go:noinline
func tour() {
	var c counter
	runtime.Breakpoint()
	c.add(2)
}

func init() { runtime.LockOSThread() }

func main() { tour() }
