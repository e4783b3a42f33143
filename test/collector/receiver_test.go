package collector

import (
	"context"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/contrail/contrail/internal/testenv"
)

var protocols = []string{"http/protobuf", "http/json", "grpc"}

// A collector is the Collector's OTLP receiver on loopback, with a pipeline that keeps what it gets.
type collector struct {
	consumertest.TracesSink
	address, protocol string
	tls               map[string]any

	mu     sync.Mutex
	refuse []error // what the pipeline answers the next requests with
}

// newCollector chooses an address, on which nothing listens until start.
func newCollector(t *testing.T, protocol string) *collector {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return &collector{address: listener.Addr().String(), protocol: protocol}
}

func (c *collector) start(t *testing.T) (stop func()) {
	t.Helper()
	server := map[string]any{"endpoint": c.address}
	if c.tls != nil {
		server["tls"] = c.tls
	}
	transport, _, _ := strings.Cut(c.protocol, "/")
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	check(t, confmap.NewFromStringMap(map[string]any{"protocols": map[string]any{transport: server}}).Unmarshal(config))
	pipeline, err := consumer.NewTraces(c.consume)
	check(t, err)
	receiver, err := factory.CreateTraces(t.Context(), receivertest.NewNopSettings(factory.Type()), config, pipeline)
	check(t, err)
	check(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	stop = sync.OnceFunc(func() { check(t, receiver.Shutdown(context.Background())) })
	t.Cleanup(stop)
	return stop
}

func (c *collector) consume(ctx context.Context, traces ptrace.Traces) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.refuse) > 0 {
		err := c.refuse[0]
		c.refuse = c.refuse[1:]
		return err
	}
	return c.ConsumeTraces(ctx, traces)
}

// spans returns all that has arrived, and fails the test if any span came twice.
func (c *collector) spans(t *testing.T) []ptrace.Span {
	t.Helper()
	var all []ptrace.Span
	seen := make(map[string]bool)
	for _, traces := range c.AllTraces() {
		for _, span := range traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			if seen[span.SpanID().String()] {
				t.Errorf("span %s of %s came twice", span.SpanID(), span.Name())
			}
			seen[span.SpanID().String()], all = true, append(all, span)
		}
	}
	return all
}

// export returns a contrail export that is aimed at c, and at nothing that the environment names.
func (c *collector) export(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "cmd/contrail"), append([]string{"export"}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OTEL_") })
	scheme := "http://"
	if c.tls != nil {
		scheme = "https://"
	}
	cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+scheme+c.address, "OTEL_EXPORTER_OTLP_PROTOCOL="+c.protocol)
	return cmd
}

func TestMain(m *testing.M) { testenv.Main(m) }

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
