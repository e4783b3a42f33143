package records_test

import (
	"fmt"
	"log"

	"github.com/contrail/contrail/records"
)

func Example() {
	var b records.Builder
	b.Block(42, 7, 1000).Enter(1, 1010, 404).Event(1015, []byte("hi")).Exit(1, 1030)
	data, err := records.Marshal(records.Header{Version: 3, Frequency: 1e9}, b.Records())
	if err != nil {
		log.Fatal(err)
	}
	d, err := records.NewDecoder(data)
	if err != nil {
		log.Fatal(err)
	}
	for r, err := range d.All() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%T%+[1]v\n", r)
	}
	// Output:
	// records.BufferExtents{Size:114}
	// records.NewBuffer{Thread:7}
	// records.Wallclock{Seconds:0 Micros:0}
	// records.PID{Process:42}
	// records.NewCPUID{CPU:0 TSC:1000}
	// records.Function{Kind:3 ID:1 Delta:10}
	// records.CallArg{Value:404}
	// records.CustomEvent{TSC:1015 CPU:0 Data:[104 105]}
	// records.Function{Kind:1 ID:1 Delta:20}
}

func ExampleVisitor() {
	var b records.Builder
	b.Block(42, 7, 1000).Enter(1, 1010).Exit(1, 1030)
	v := records.Visitor{
		NewBuffer: func(r records.NewBuffer) { fmt.Println("thread", r.Thread) },
		Function:  func(r records.Function) { fmt.Println("function", r.ID, "after", r.Delta) },
	}
	v.Visit(b.Records()...)
	// Output:
	// thread 7
	// function 1 after 10
	// function 1 after 20
}

func ExampleVerifier() {
	var v records.Verifier
	fmt.Println(v.Check(records.NewBuffer{Thread: 7}))
	fmt.Println(v.Check(records.Function{ID: 1}))
	fmt.Println(v.End())
	// Output:
	// <nil>
	// Function cannot follow NewBuffer
	// the block ends after NewBuffer, before its NewCPUID
}
