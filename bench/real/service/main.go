// Service is a net/http service to measure tracers on. Its arguments are an
// address and a peer to record with: none, flight (Go's flight recorder, with a
// region for each step) or otel (an OpenTelemetry span for each step).
package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"runtime/trace"
	"slices"
	"strconv"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	_ "github.com/contrail/contrail/agent"
)

// step marks a part of a request for the peer. Contrail needs no marks.
var step = func(ctx context.Context, _ string) (context.Context, func()) { return ctx, func() {} }

func main() {
	switch os.Args[2] {
	case "flight":
		if err := trace.NewFlightRecorder(trace.FlightRecorderConfig{}).Start(); err != nil {
			log.Fatal(err)
		}
		step = func(ctx context.Context, name string) (context.Context, func()) {
			return ctx, trace.StartRegion(ctx, name).End
		}
	case "otel": // the spans are batched and then dropped, so exporting is free
		tracer := sdk.NewTracerProvider(sdk.WithBatcher(tracetest.NewNoopExporter())).Tracer("service")
		step = func(ctx context.Context, name string) (context.Context, func()) {
			ctx, span := tracer.Start(ctx, name)
			return ctx, func() { span.End() }
		}
	}
	http.HandleFunc("GET /items", handle)
	log.Fatal((&http.Server{Addr: os.Args[1], ReadHeaderTimeout: time.Minute}).ListenAndServe())
}

type item struct {
	ID    int
	Name  string
	Price float64
}

func handle(w http.ResponseWriter, r *http.Request) {
	ctx, end := step(r.Context(), "handle")
	defer end()
	render(ctx, w, query(ctx, r.FormValue("from")))
}

func query(ctx context.Context, from string) []item {
	_, end := step(ctx, "query")
	defer end()
	first, _ := strconv.Atoi(from) // 0 if it is missing
	items := make([]item, 20)
	for i := range items {
		items[i] = item{first + i, "item " + strconv.Itoa(first+i), float64((first+i)*7919%1000) / 10}
	}
	slices.SortFunc(items, func(a, b item) int { return int(a.Price - b.Price) })
	if time.Now().UnixNano()%5000 == 0 {
		reload()
	}
	return items
}

// reload is the rare slow callee that the trace must still have.
//
//go:noinline
func reload() { time.Sleep(5 * time.Millisecond) }

func render(ctx context.Context, w http.ResponseWriter, items []item) {
	_, end := step(ctx, "render")
	defer end()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(items) // the client has left
}
