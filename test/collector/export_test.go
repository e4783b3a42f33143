package collector

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

const (
	ms          = uint64(time.Millisecond)
	epoch       = 1_800_000_000e9
	remoteTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	remoteSpan  = "00f067aa0ba902b7"
)

// snapshot writes the first n requests of a run, so each snapshot holds those
// before it. A request gives two spans.
func snapshot(t *testing.T, dir string, n int) string {
	o := tracetest.NewOwn(records.Info{
		Program: "shop", PID: 42, Host: "web-1", GoVersion: "go1.26.0", Run: 7, Start: ms, End: uint64(n+1) * 100 * ms, WallNanos: epoch,
	}, "main.checkout", "main.query", "main.render")
	for i := range n {
		at := uint64(i+1) * 100 * ms
		o.Goroutine(uint32(i+1)).Enter(1, at).Note(at, &records.Tag{Key: "traceparent", Value: "00-" + remoteTrace + "-" + remoteSpan + "-01"})
		o.Note(at, &records.Tag{Key: "tracestate", Value: "a=b"}).Note(at, &records.Tag{Key: "user", Value: "caf\xe9"})
		o.Enter(2, at+ms).Note(at+2*ms, &records.Event{Name: "retry", Data: "503"}).TailExit(2, at+31*ms)
		o.Enter(3, at+32*ms).Exit(3, at+33*ms).Exit(1, at+40*ms)
	}
	path := filepath.Join(dir, fmt.Sprintf("shop.42.%04d.xray", n))
	check(t, os.Rename(tracetest.FileIn(t, dir, ".draft", o.Bytes(t)), path))
	return path
}

func TestEveryProtocolDeliversEveryField(t *testing.T) {
	for _, protocol := range protocols {
		for _, compression := range []string{"none", "gzip"} {
			t.Run(protocol+"/"+compression, func(t *testing.T) {
				c := newCollector(t, protocol)
				c.start(t)
				cmd := c.export(t, snapshot(t, t.TempDir(), 1))
				cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_COMPRESSION="+compression, "OTEL_SERVICE_NAME=till", "OTEL_RESOURCE_ATTRIBUTES=zone=eu%2C1")
				succeed(t, cmd)
				spans := c.spans(t)
				if len(spans) != 2 {
					t.Fatalf("got %d spans, want 2", len(spans))
				}
				checkout, query := spans[0], spans[1]
				for _, pair := range [][2]any{
					{c.AllTraces()[0].ResourceSpans().At(0).Resource().Attributes().AsRaw(), map[string]any{
						"service.name": "till", "zone": "eu,1", "host.name": "web-1", "process.pid": int64(42),
						"process.executable.name": "shop", "process.runtime.name": "go", "process.runtime.version": "go1.26.0",
					}},
					{checkout.Attributes().AsRaw(), map[string]any{
						"code.function.name": "main.checkout", "code.file.path": "shop/main.go", "code.line.number": int64(10),
						"contrail.goroutine": int64(1), "contrail.file": "shop.42.0001.xray", "contrail.self_ns": int64(9 * ms),
						"contrail.callees": []any{"30.0ms in 1 call of main.query", "1.00ms in 1 call of main.render"},
						"traceparent":      "00-" + remoteTrace + "-" + remoteSpan + "-01", "tracestate": "a=b", "user": "caf\uFFFD",
					}},
					{checkout.Name(), "main.checkout"}, {checkout.Kind(), ptrace.SpanKindInternal},
					{checkout.TraceID().String(), remoteTrace}, {checkout.ParentSpanID().String(), remoteSpan},
					{checkout.TraceState().AsRaw(), "a=b"}, {checkout.Flags(), uint32(0x301)}, {checkout.Status().Code(), ptrace.StatusCodeUnset},
					{uint64(checkout.StartTimestamp()), epoch + 100*ms}, {uint64(checkout.EndTimestamp()), epoch + 140*ms},
					{query.TraceID(), checkout.TraceID()}, {query.ParentSpanID(), checkout.SpanID()}, {query.Flags(), uint32(0x101)},
					{query.Status().Code(), ptrace.StatusCodeError}, {query.Events().At(0).Name(), "retry"},
					{uint64(query.Events().At(0).Timestamp()), epoch + 102*ms}, {query.Events().At(0).Attributes().AsRaw(), map[string]any{"data": "503"}},
				} {
					if !reflect.DeepEqual(pair[0], pair[1]) {
						t.Errorf("got %#v, want %#v", pair[0], pair[1])
					}
				}
			})
		}
	}
}

func TestBusyAndRefusingPipelines(t *testing.T) {
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			c, dir := newCollector(t, protocol), t.TempDir()
			c.refuse = []error{errors.New("queue is full"), errors.New("queue is full")}
			c.start(t)
			if out := succeed(t, c.export(t, snapshot(t, dir, 1))); !strings.Contains(out, "queue is full") || len(c.spans(t)) != 2 {
				t.Errorf("a busy receiver got %d spans, want 2; export said:\n%s", len(c.spans(t)), out)
			}

			c.mu.Lock()
			c.refuse = []error{consumererror.NewPermanent(errors.New("no such tenant"))}
			c.mu.Unlock()
			if out, err := c.export(t, "--retry=0", snapshot(t, dir, 2)).CombinedOutput(); err == nil || !strings.Contains(string(out), "no such tenant") {
				t.Errorf("a refusal gave %v:\n%s", err, out)
			}
			if succeed(t, c.export(t, dir)); len(c.spans(t)) != 4 {
				t.Errorf("got %d spans once it was mended, want 4", len(c.spans(t)))
			}
		})
	}
}

func TestMutualTLS(t *testing.T) {
	// httptest has a certificate for 127.0.0.1 that signs itself.
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	check(t, err)
	serverKey := tracetest.File(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	serverCert := tracetest.File(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	clientCert := selfSigned(t, server.TLS.Certificates[0])
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			c, path := newCollector(t, protocol), snapshot(t, t.TempDir(), 1)
			c.tls = map[string]any{"cert_file": serverCert, "key_file": serverKey, "client_ca_file": clientCert}
			c.start(t)
			if out, err := c.export(t, "--retry=0", path).CombinedOutput(); err == nil || !strings.Contains(string(out), "certificate") {
				t.Errorf("an unknown certificate gave %v:\n%s", err, out)
			}
			cmd := c.export(t, path)
			cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_CERTIFICATE="+serverCert,
				"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE="+clientCert, "OTEL_EXPORTER_OTLP_CLIENT_KEY="+serverKey)
			if succeed(t, cmd); len(c.spans(t)) != 2 {
				t.Errorf("got %d spans, want 2", len(c.spans(t)))
			}
		})
	}
}

// selfSigned writes a client's certificate for the key of pair.
func selfSigned(t *testing.T, pair tls.Certificate) string {
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	template.Subject.CommonName = "export"
	der, err := x509.CreateCertificate(rand.Reader, template, template, pair.PrivateKey.(crypto.Signer).Public(), pair.PrivateKey)
	check(t, err)
	return tracetest.File(t, "client.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// The receiver goes down, the recorder deletes what it wrote meanwhile, and the exporter is killed.
func TestWatchLosesAndRepeatsNothing(t *testing.T) {
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			c, dir := newCollector(t, protocol), t.TempDir()
			log := filepath.Join(t.TempDir(), "log")
			said := func(text string) func() bool {
				return func() bool {
					all, _ := os.ReadFile(log)
					return strings.Contains(string(all), text)
				}
			}
			watch := func() (kill func()) {
				cmd := c.export(t, "--watch", "--interval=10ms", dir)
				f, err := os.Create(log)
				check(t, err)
				defer f.Close()
				cmd.Stderr = f
				check(t, cmd.Start())
				return func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
			}

			stop, kill := c.start(t), watch()
			first := snapshot(t, dir, 1)
			await(t, "the first trace", said("sent 2 spans"))
			stop()
			second := snapshot(t, dir, 3)
			await(t, "the outage", said("trying again"))
			kill()
			check(t, errors.Join(os.Remove(first), os.Remove(second)))

			defer watch()()
			snapshot(t, dir, 4)
			await(t, "the third trace", said("besides 6 exported before"))
			c.start(t)
			await(t, "all spans", func() bool { return c.SpanCount() >= 8 })
			if n := len(c.spans(t)); n != 8 {
				t.Errorf("got %d spans, want 8", n)
			}
		})
	}
}

func TestSnapshotsOfARealService(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the agent records only on Linux")
	}
	dir := t.TempDir()
	service := exec.Command(testenv.Program(t, "test/collector/testdata/service/main.go"))
	service.Env = append(os.Environ(), "CONTRAIL=budget=off,dir="+dir)
	began := time.Now()
	succeed(t, service)
	ended := time.Now()
	files, _ := filepath.Glob(filepath.Join(dir, "*.xray"))
	c := newCollector(t, "http/protobuf")
	c.start(t)
	for _, file := range files {
		succeed(t, c.export(t, "--match=main.handle", file))
	}
	var traces []string
	for _, span := range c.spans(t) {
		if span.Name() != "main.handle" {
			continue
		}
		traces = append(traces, strings.TrimLeft(span.TraceID().String(), "0"))
		start, end := span.StartTimestamp().AsTime(), span.EndTimestamp().AsTime()
		if span.ParentSpanID().String() != remoteSpan || start.Before(began) || end.After(ended) || end.Sub(start) < 14*time.Millisecond {
			t.Errorf("a span from %v to %v under %s", start, end, span.ParentSpanID())
		}
	}
	if got := strings.Join(traces, " "); len(files) < 4 || got != "1 2 3 4" {
		t.Errorf("%d snapshots gave spans in the traces %q, want 1 2 3 4", len(files), got)
	}
}
