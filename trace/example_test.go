package trace_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// sample returns a trace such as the agent writes. A real program calls trace.Open.
func sample() *trace.Trace {
	var b records.Builder
	b.Block(42, 0, 1000).Note(1000, &records.Info{Program: "shop", Start: 1000, End: 9000})
	b.Note(1000, &records.Functions{List: []records.FunctionName{
		{ID: 1, Name: "main.handle", File: "main.go", Line: 12},
		{ID: 2, Name: "main.query", File: "db.go", Line: 30},
	}})
	b.Block(42, 7, 1000).Note(1000, &records.Anchor{})
	b.Enter(1, 2000).Note(2100, &records.Tag{Key: "request", Value: "r-81"})
	b.Enter(2, 2500, 404).Exit(2, 6500).Exit(1, 7000)
	b.Block(42, 8, 1000).Note(1000, &records.Anchor{}).Enter(1, 3000)
	b.Block(42, 0, 9000).Note(9000, &records.Tally{Written: 5, Read: 5})

	data, err := records.Marshal(records.ContrailHeader(1e9, true, true), b.Records())
	if err != nil {
		log.Fatal(err)
	}
	t, err := trace.Load("sample", data)
	if err != nil {
		log.Fatal(err)
	}
	return t
}

func ExampleGoroutine_Calls() {
	t := sample()
	defer t.Close()
	for _, g := range t.Goroutines {
		for c := range g.Calls() {
			f := c.Function()
			fmt.Printf("goroutine %d: %s%s (%s:%d) %v, self %v, %v, args %v, tags %v\n", g.ID, strings.Repeat("  ", c.Depth),
				f.Name, f.File, f.Line, c.Duration(), t.Duration(c.Self), c.State, c.Args(), c.Tags())
		}
	}
	// Output:
	// goroutine 7:   main.query (db.go:30) 4µs, self 4µs, returned, args [404], tags []
	// goroutine 7: main.handle (main.go:12) 5µs, self 1µs, returned, args [], tags [{request r-81}]
	// goroutine 8: main.handle (main.go:12) 6µs, self 0s, open, args [], tags []
}

func ExampleTrace_Walk() {
	t := sample()
	defer t.Close()
	// Each core gathers into a value of its own, so there is nothing to lock.
	var longest []*uint64
	t.Walk(trace.Filter{Match: []string{"main.h*"}}, func() trace.Visitor {
		mine := new(uint64)
		longest = append(longest, mine)
		return trace.Visitor{Exit: func(c *trace.Call) bool {
			if c.State.Complete() {
				*mine = max(*mine, c.Ticks())
			}
			return true
		}}
	})
	var ticks uint64
	for _, l := range longest {
		ticks = max(ticks, *l)
	}
	fmt.Println(t.Duration(ticks))
	// Output: 5µs
}

func ExampleTrace_Records() {
	t := sample()
	defer t.Close()
	for batch := range t.Records(trace.Filter{}, trace.ByTime) {
		for _, r := range batch {
			fmt.Println(r.Time, r.Goroutine.ID, r.Kind)
		}
	}
	// Output:
	// 2000 7 function-enter
	// 2100 7 custom-event
	// 2500 7 function-enter-arg
	// 3000 8 function-enter
	// 6500 7 function-exit
	// 7000 7 function-exit
	// 9000 8 abandon
}
