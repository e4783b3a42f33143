package export

import (
	"fmt"
	"strings"
	"testing"
)

// read reads variables given as NAME=value;NAME=value, where ~ stands for OTEL_EXPORTER_OTLP_. It sends nothing.
func read(variables, endpoint string) (*Config, error) {
	env := make(map[string]string)
	for item := range strings.SplitSeq(strings.ReplaceAll(variables, "~", "OTEL_EXPORTER_OTLP_"), ";") {
		name, value, _ := strings.Cut(item, "=")
		env[name] = value
	}
	return ReadConfig(func(name string) string { return env[name] }, endpoint, "")
}

func TestEndpoints(t *testing.T) {
	const method = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	for _, c := range []struct{ variables, flag, want string }{
		{"", "", "<nil>"},
		{"~PROTOCOL=grpc;~INSECURE=true", "", "<nil>"},
		{"~ENDPOINT=http://a.test:4318", "", "http://a.test:4318/v1/traces"},
		{"~ENDPOINT=\"https://a.test/otlp/\"\r", "", "https://a.test/otlp/v1/traces"},
		{"~ENDPOINT=http://a.test/v1/traces", "", "http://a.test/v1/traces"},
		{"~ENDPOINT=http://a.test;~TRACES_ENDPOINT=http://b.test/in", "", "http://b.test/in"},
		{"~TRACES_ENDPOINT=http://b.test/in", "HTTP://c.test", "http://c.test/v1/traces"},
		{"~ENDPOINT=a.test:4317;~PROTOCOL=GRPC", "", "https://a.test:4317" + method},
		{"~ENDPOINT=a.test:4317;~PROTOCOL=http/json;~TRACES_PROTOCOL=grpc;~INSECURE=True", "", "http://a.test:4317" + method},
	} {
		if config, err := read(c.variables, c.flag); err != nil || fmt.Sprint(config.URL) != c.want {
			t.Errorf("%s: got %v, %v; want %s", c.variables, config.URL, err, c.want)
		}
	}
}

func TestSettings(t *testing.T) {
	c, err := read("~ENDPOINT=https://me:secret@a.test?key=secret;~HEADERS=authorization = Basic%20a+b==, x-team=1,;~TIMEOUT=250;"+
		"OTEL_RESOURCE_ATTRIBUTES=service.name=a,zone=b;OTEL_SERVICE_NAME=till;OTEL_TRACES_EXPORTER=none", "")
	got := fmt.Sprint(c.Receiver(), " ", c.Headers, c.Timeout, c.Resource, " ", c.Disabled, " ", c.Protocol, " ", err)
	want := "https://a.test/v1/traces map[Authorization:[Basic a+b==] X-Team:[1]] 250ms map[service.name:till zone:b] OTEL_TRACES_EXPORTER=none http/protobuf <nil>"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRefusalsNameTheVariableAndNoSecret(t *testing.T) {
	for _, variable := range []string{
		"~ENDPOINT=a.test:4318", "~TRACES_ENDPOINT=ftp://me:secret@a.test", "~ENDPOINT=http://:4318", "~PROTOCOL=thrift", "~TIMEOUT=10s", "~COMPRESSION=zstd",
		"~HEADERS=Authorization: secret", "~HEADERS=Authorization: Basic secret==", "~HEADERS=a=secret%0A", "OTEL_RESOURCE_ATTRIBUTES=a=100%",
		"~CERTIFICATE=missing.pem", "~CERTIFICATE=config.go", "~CLIENT_KEY=key.pem", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=-1",
	} {
		name, _, _ := strings.Cut(strings.TrimPrefix(variable, "~"), "=")
		if _, err := read(variable, ""); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}

const goodParent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

func TestTraceparent(t *testing.T) {
	for text, want := range map[string]bool{
		goodParent: true, " " + strings.ToUpper(goodParent) + "\n": true, "01" + goodParent[2:] + "-more": true,
		"": false, goodParent + "-more": false, "ff" + goodParent[2:]: false, goodParent[:54]: false, "0g" + goodParent[2:]: false,
		"00-" + strings.Repeat("0", 32) + goodParent[35:]: false, goodParent[:36] + "0000000000000000-01": false,
	} {
		if _, ok := parseTraceparent(text); ok != want {
			t.Errorf("%q: got %v", text, ok)
		}
	}
}

// FuzzParsers checks that no tag, variable or answer causes a panic, and that a context is the one spelled.
func FuzzParsers(f *testing.F) {
	f.Add(goodParent)
	f.Add("~HEADERS=a=b%20c;~ENDPOINT=a.test:1;~PROTOCOL=grpc")
	f.Add(string(message{}.bytes(1, message{}.varint(1, 2).text(2, "late"))))
	f.Fuzz(func(t *testing.T, text string) {
		if c, ok := parseTraceparent(text); ok && !strings.Contains(strings.ToLower(text), fmt.Sprintf("-%x-%x-%02x", c.trace[:], c.span[:], c.flags)) {
			t.Errorf("%q gives %v", text, c)
		}
		if !strings.Contains(text, "CERTIFICATE") { // it would read any file
			_, _ = read(text, "")
		}
		_, _ = readReceipt("application/json", []byte(text))
		_, _ = readReceipt("application/x-protobuf", []byte(text))
		grpcMessage([]byte(text))
	})
}
