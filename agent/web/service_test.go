//go:build linux && (amd64 || arm64)

package web_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/trace"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "web-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "service")
	if out, err := exec.Command("go", "build", "-o", binary, "./testdata/service").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// A service is a process with the listen setting.
type service struct {
	*testing.T
	address, token, dir string
	input               io.Writer
	output              *bufio.Scanner
}

func start(t *testing.T, settings string) *service {
	s, cmd := &service{T: t, dir: t.TempDir()}, exec.Command(binary)
	cmd.Env = append(os.Environ(), "CONTRAIL=listen=127.0.0.1:0,dir="+s.dir+","+settings)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	s.input, s.output = input, bufio.NewScanner(output)
	for found := false; !found; _, s.address, found = strings.Cut(s.output.Text(), "listening on http://") {
		if !s.output.Scan() {
			t.Fatal("the service does not listen")
		}
	}
	return s
}

func (s *service) work(calls int) {
	fmt.Fprintln(s.input, calls)
	if s.output.Scan(); s.output.Text() != fmt.Sprint(calls) {
		s.Fatalf("the service says %q", s.output.Text())
	}
}

func (s *service) try(ctx context.Context, line string) (status int, body string) {
	method, path, _ := strings.Cut(line, " ")
	r, _ := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, nil)
	r.Header.Set("Authorization", "Bearer "+s.token)
	answer, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	if err != nil {
		return 0, err.Error()
	}
	return answer.StatusCode, string(data)
}

func (s *service) ask(line string, want int) string {
	s.Helper()
	status, body := s.try(s.Context(), line)
	if status != want {
		s.Fatalf("%s gives %d %.500s, want %d", line, status, body, want)
	}
	return body
}

func (s *service) status() (fields map[string]any) {
	if err := json.Unmarshal([]byte(s.ask("GET /status", 200)), &fields); err != nil {
		s.Fatal(err)
	}
	return fields
}

func (s *service) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("no %s", what)
		}
	}
}

// wantCalls checks the complete calls of the service's two functions in a trace.
func (s *service) wantCalls(log string, handle, other uint64) {
	s.Helper()
	t, err := trace.Load("download", []byte(log))
	if err != nil || t.Lacks.Damaged > 0 {
		s.Fatalf("the trace is not whole: %v", err)
	}
	counts := map[string]uint64{}
	for _, row := range report.NewAccount(t, trace.Filter{}, false).Rows {
		counts[row.Name] = row.Count
	}
	if counts["main.handle"] != handle || counts["main.other"] != other {
		s.Errorf("%d and %d calls, want %d and %d", counts["main.handle"], counts["main.other"], handle, other)
	}
}

func TestImportAloneDoesNothing(t *testing.T) {
	cmd := exec.Command(binary)
	cmd.Env = []string{}
	if out, err := cmd.CombinedOutput(); err != nil || string(out) != "goroutines: 1 default mux is empty: true\n" {
		t.Errorf("%v: %s", err, out)
	}
}

func TestSnapshotAndFilters(t *testing.T) {
	s := start(t, "budget=off,token=12345678")
	s.ask("GET /snapshot", 401)
	s.token = "12345678"
	s.work(5)
	s.wantCalls(s.ask("GET /snapshot", 200), 5, 5)
	if status := s.status(); status["recording"] != true || status["flushes"] != 1.0 || strings.Contains(fmt.Sprint(status), s.token) {
		t.Errorf("status: %v", status)
	}

	s.ask("POST /filters?include=main.h*,main.other", 200)
	s.ask("POST /filters?exclude=main.other", 200)
	if body := s.ask("POST /filters?include=main.misspelt", 400); !strings.Contains(body, "main.misspelt matches no function") {
		t.Error(body)
	}
	if status := s.status(); fmt.Sprint(status["include"], status["exclude"], status["patched"]) != "[main.h* main.other] [main.other] 1" {
		t.Errorf("status: %v", status)
	}
	s.work(2)
	s.ask("POST /filters?exclude=", 200)
	s.work(1)
	s.wantCalls(s.ask("POST /snapshot", 200), 8, 6)
}

func TestRecordWhileOff(t *testing.T) {
	s := start(t, "off,budget=off")
	recording := func(want bool) func() bool { return func() bool { return s.status()["recording"] == want } }
	s.work(2)

	// A client that leaves ends its recording.
	ctx, leave := context.WithCancel(t.Context())
	go s.try(ctx, "POST /record?seconds=300")
	s.await("recording", recording(true))
	s.ask("POST /record?seconds=1", 429)
	leave()
	s.await("end of the recording", recording(false))

	got := make(chan string)
	go func() {
		status, body := 429, ""
		for ; status == 429; time.Sleep(10 * time.Millisecond) { // until the first has cleaned up
			status, body = s.try(t.Context(), "POST /record?seconds=2s")
		}
		got <- body
	}()
	s.await("recording", recording(true))
	time.Sleep(300 * time.Millisecond) // the span starts once all is patched
	s.work(3)
	s.wantCalls(<-got, 3, 3)
	s.await("end of the recording", recording(false))
	if files, _ := os.ReadDir(s.dir); len(files) > 0 {
		t.Errorf("recording left %v", files)
	}
}

func TestRecordWhileOnLeavesOutThePast(t *testing.T) {
	s := start(t, "budget=off")
	s.work(2)
	s.wantCalls(s.ask("POST /record?seconds=0.05", 200), 0, 0)
	s.wantCalls(s.ask("GET /snapshot", 200), 2, 2)
}

func TestConnectionsAreBounded(t *testing.T) {
	s := start(t, "off")
	var held []net.Conn
	for range 64 {
		conn, err := net.Dial("tcp", s.address)
		if err != nil {
			t.Fatal(err)
		}
		held = append(held, conn)
	}
	s.ask("GET /status", 0)
	for _, conn := range held {
		conn.Close()
	}
	s.await("answer", func() bool { status, _ := s.try(t.Context(), "GET /status"); return status == 200 })
}

func TestPrometheus(t *testing.T) {
	promtool, prometheus := testenv.Tool(t, "promtool"), testenv.Tool(t, "prometheus")
	s := start(t, "include=main.other,histogram=main.handle,token=12345678")
	s.token = "12345678"
	s.work(20)
	var text string
	s.await("histogram", func() bool {
		text = s.ask("GET /metrics", 200)
		return strings.Contains(text, `contrail_call_duration_seconds_count{function="main.handle"} 20`)
	})
	check := exec.Command(promtool, "check", "metrics")
	check.Stdin = strings.NewReader(text)
	if out, err := check.CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("promtool: %v\n%s", err, out)
	}

	dir := t.TempDir()
	config := fmt.Sprintf("scrape_configs: [{job_name: a, scrape_interval: 1s, authorization: {credentials: %q}, static_configs: [{targets: [%q]}]}]", s.token, s.address)
	if err := os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), prometheus, "--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	log, _ := server.StderrPipe()
	server.Dir = dir
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the context's end kills it
	api := &service{T: t}
	for lines := bufio.NewScanner(log); api.address == "" && lines.Scan(); {
		if strings.Contains(lines.Text(), `"Listening on"`) {
			_, api.address, _ = strings.Cut(lines.Text(), "address=")
		}
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it only keeps the pipe from filling
	for query, want := range map[string]string{
		`contrail_call_duration_seconds_count{function="main.handle"}`: "20",
		`contrail_call_duration_seconds_bucket{le="0.001"}`:            "0", // each call sleeps for longer
		`contrail_functions_patched`:                                   "2",
		`contrail_records_total`:                                       "80",
	} {
		var body string
		s.await("scrape of "+query, func() bool {
			_, body = api.try(t.Context(), "GET /api/v1/query?query="+url.QueryEscape(query))
			return strings.Contains(body, `"value"`)
		})
		if !strings.Contains(body, `,"`+want+`"]`) {
			t.Errorf("%s gives %s, want %s", query, body, want)
		}
	}
}
