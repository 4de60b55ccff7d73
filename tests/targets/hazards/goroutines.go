// Go moves stacks, moves goroutines between threads, and runs a prologue again after it grows one.
// The protocol is that of hazard.h.
package main

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const unknown = math.MinInt64

var (
	numbersGiven int64
	output       = bufio.NewWriter(os.Stdout)
	outputLock   sync.Mutex
)

func freshNumber() int64 {
	return 1000 * atomic.AddInt64(&numbersGiven, 1)
}

func expect(function string, argument int64, how string, result int64) {
	outputLock.Lock()
	defer outputLock.Unlock()
	fmt.Fprintln(output, "call", unknown, function, argument, how, result, unknown)
}

func check(function string, argument, result, wanted int64) int64 {
	if result != wanted {
		fmt.Fprintln(os.Stderr, function, argument, "gave", result, "and not", wanted)
		os.Exit(70)
	}
	expect(function, argument, "return", result)
	return result
}

func inParallel(count int, body func()) {
	var group sync.WaitGroup
	for i := 0; i < count; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			body()
		}()
	}
	group.Wait()
}

//go:noinline
func traced_leaf(x int64) int64 {
	return x*31 + 7
}

func callLeaf() {
	x := freshNumber()
	check("traced_leaf", x, traced_leaf(x), x*31+7)
}

//go:noinline
func traced_grow(x int64) int64 {
	var ballast [200]int64
	ballast[x%200] = x
	if x%1000 == 0 {
		runtime.GC() // walks the stack, and so checks each return address
		return 0
	}
	return check("traced_grow", x-1, traced_grow(x-1), x%1000-1) + 1 + ballast[(x+1)%200]
}

func growingStacks() {
	inParallel(3, func() {
		x := freshNumber() + 60
		check("traced_grow", x, traced_grow(x), 60)
	})
}

//go:noinline
func traced_park(x int64) int64 {
	if x%3000 == 0 {
		time.Sleep(50 * time.Microsecond)
	}
	runtime.Gosched()
	callLeaf()
	return x + 1
}

func migration() {
	inParallel(16, func() {
		for i := 0; i < 8; i++ {
			x := freshNumber()
			check("traced_park", x, traced_park(x), x+1)
		}
	})
}

//go:noinline
func useStack(levels int) int {
	var ballast [1000]int
	ballast[levels] = 1
	if levels == 0 {
		return 0
	}
	return useStack(levels-1) + ballast[levels]
}

//go:noinline
func traced_shrink(x int64) int64 {
	used := useStack(100)
	for i := 0; i < 3; i++ {
		runtime.GC()
	}
	return x + int64(used)
}

func shrinkingStacks() {
	inParallel(2, func() {
		x := freshNumber()
		check("traced_shrink", x, traced_shrink(x), x+100)
	})
}

//go:noinline
func traced_fail(x int64) int64 {
	expect("traced_fail", x, "unwind", unknown)
	switch x % 3 {
	case 0:
		panic("failed")
	case 1:
		var nowhere *int64
		return *nowhere
	}
	runtime.Goexit()
	return 0
}

//go:noinline
func traced_recover(x int64) (result int64) {
	defer func() {
		if recover() != nil {
			result = -x
		}
	}()
	return traced_fail(x)
}

func panics() {
	inParallel(3, func() {
		for kind := int64(0); kind < 2; kind++ {
			x := freshNumber()*3 + kind
			check("traced_recover", x, traced_recover(x), -x)
			callLeaf()
		}
		traced_fail(freshNumber()*3 + 2)
	})
}

// The collector stops running goroutines with a signal, wherever they are.
func preemption() {
	var started int64
	inParallel(3, func() {
		collects := atomic.AddInt64(&started, 1) == 1
		for i := 0; i < 200; i++ {
			callLeaf()
			if collects && i%20 == 0 {
				runtime.GC()
			}
		}
	})
}

func main() {
	round := map[string]func(){
		"growing_stacks":   growingStacks,   // SCENARIO(growing_stacks)
		"shrinking_stacks": shrinkingStacks, // SCENARIO(shrinking_stacks)
		"migration":        migration,       // SCENARIO(migration)
		"panics":           panics,          // SCENARIO(panics)
		"preemption":       preemption,      // SCENARIO(preemption)
	}[os.Args[1]]
	runtime.GOMAXPROCS(4)
	time.Sleep(1) // the first timer opens descriptors
	fmt.Println("ready", os.Getpid())
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		round()
		fmt.Fprintln(output, "ok")
		output.Flush()
	}
}
