package agent_test

import (
	"log"
	"net/http"
	"os"

	"github.com/contrail/contrail/agent"
)

// Record one piece of work, and leave its trace in a folder.
func ExampleStart() {
	if err := agent.Start("dir=traces,include=main.*,budget=off"); err != nil {
		log.Print(err) // the program works all the same
	}
	// ... the work ...
	if err := agent.Stop(); err != nil {
		log.Print(err)
	}
}

// Label each request, and time a part of it that is no function of its own.
func ExampleTag() {
	http.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		agent.Tag("traceparent", r.Header.Get("Traceparent"))
		wait := agent.Region("wait for the client to leave")
		<-r.Context().Done()
		wait.End()
		agent.Event("gone", r.RemoteAddr)
	})
}

func ExampleSnapshot() {
	f, err := os.Create("now.xray")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	if err := agent.Snapshot(f); err != nil {
		log.Print(err)
	}
}
