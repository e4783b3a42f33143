package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

func viewTrace(t *testing.T) string {
	o := tracetest.NewOwn(records.Info{Program: "shop", End: 100}, "main.checkout")
	o.Goroutine(1).Enter(1, 10).Exit(1, 20)
	return tracetest.File(t, "shop.xray", o.Bytes(t))
}

func TestViewServesUntilStopped(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	out, in := io.Pipe()
	root := rootCommand()
	root.SetOut(in)
	root.SetErr(io.Discard)
	root.SetArgs([]string{"view", viewTrace(t)})
	done := make(chan error, 1)
	go func() {
		done <- root.ExecuteContext(ctx)
		in.Close()
	}()
	url, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(<-done)
	}
	response, err := http.Get(strings.TrimSpace(url) + "api/functions")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), `"main.checkout"`) {
		t.Errorf("the function table is %s", body)
	}
	if stop(); <-done != nil {
		t.Error("stopping the viewer is an error")
	}
}

func TestViewSaysThatItsPortIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	var stderr strings.Builder
	if status := run([]string{"view", "--port", port, viewTrace(t)}, nil, io.Discard, &stderr); status != 1 || !strings.Contains(stderr.String(), "leave out --port") {
		t.Errorf("status %d: %s", status, &stderr)
	}
}
