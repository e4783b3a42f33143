package export

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The protocols of OTLP, as OTEL_EXPORTER_OTLP_PROTOCOL spells them.
const (
	Protobuf = "http/protobuf"
	JSON     = "http/json"
	GRPC     = "grpc"
)

// Config is what the OTEL_ variables say.
type Config struct {
	// Disabled names the variable that turns exporting off, if one does.
	Disabled string
	// URL is nil if no endpoint is given.
	URL      *url.URL
	Protocol string
	Headers  http.Header
	Timeout  time.Duration // of one request; 0 for none
	Gzip     bool
	TLS      *tls.Config

	Resource map[string]string
	// The most spans in a request, characters in a value, and tags and events on a span.
	BatchSize, ValueLength, Attributes, Events int
}

// ReadConfig reads the standard variables through getenv. An endpoint or a
// protocol that is not empty takes the place of theirs.
func ReadConfig(getenv func(string) string, endpoint, protocol string) (*Config, error) {
	e := &environment{getenv: getenv}
	c := &Config{
		Protocol:    cmp.Or(protocol, e.word(Protobuf, []string{Protobuf, JSON, GRPC}, exporterVariables("PROTOCOL")...)),
		Gzip:        e.word("none", []string{"gzip", "none"}, exporterVariables("COMPRESSION")...) == "gzip",
		Timeout:     time.Duration(e.number(10_000, exporterVariables("TIMEOUT")...)) * time.Millisecond,
		Headers:     e.headers(),
		TLS:         e.tls(),
		Resource:    e.pairs("OTEL_RESOURCE_ATTRIBUTES"),
		BatchSize:   max(e.number(512, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), 1),
		ValueLength: e.number(4096, "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"),
		Attributes:  e.number(128, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_COUNT_LIMIT"),
		Events:      e.number(128, "OTEL_SPAN_EVENT_COUNT_LIMIT"),
	}
	if _, name := e.first("OTEL_SERVICE_NAME"); name != "" {
		c.Resource["service.name"] = name
	}
	if name, value := e.first("OTEL_SDK_DISABLED"); strings.EqualFold(value, "true") {
		c.Disabled = name + "=" + value
	}
	if name, value := e.first("OTEL_TRACES_EXPORTER"); value != "" && !strings.Contains(strings.ToLower(value), "otlp") {
		c.Disabled = name + "=" + value
	}
	c.URL = e.endpoint(endpoint, c.Protocol)
	return c, e.err
}

// Receiver names the endpoint, without the parts of its URL that may hold a secret.
func (c *Config) Receiver() string {
	if c.Protocol == GRPC {
		return c.URL.Scheme + "://" + c.URL.Host
	}
	return c.URL.Scheme + "://" + c.URL.Host + c.URL.Path
}

// An environment reads variables, and keeps the first complaint about one.
type environment struct {
	getenv func(string) string
	err    error
}

func (e *environment) refuse(name, format string, args ...any) {
	e.err = cmp.Or(e.err, fmt.Errorf("%s: %w", name, fmt.Errorf(format, args...)))
}

// exporterVariables returns the two names of a setting, the one for traces first.
func exporterVariables(setting string) []string {
	return []string{"OTEL_EXPORTER_OTLP_TRACES_" + setting, "OTEL_EXPORTER_OTLP_" + setting}
}

// first returns the first of some variables that is not empty. Files of
// variables leave quotes and carriage returns around values, so it drops those.
func (e *environment) first(names ...string) (name, value string) {
	for _, name = range names {
		value = strings.TrimSpace(e.getenv(name))
		if n := len(value); n > 1 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
			value = value[1 : n-1]
		}
		if value != "" {
			break
		}
	}
	return name, value
}

func (e *environment) word(usual string, words []string, names ...string) string {
	name, value := e.first(names...)
	word := cmp.Or(strings.ToLower(value), usual)
	if !slices.Contains(words, word) {
		e.refuse(name, "%q is not one of %s", value, strings.Join(words, ", "))
	}
	return word
}

func (e *environment) number(usual int, names ...string) int {
	name, value := e.first(names...)
	n, err := strconv.ParseUint(cmp.Or(value, strconv.Itoa(usual)), 10, 31)
	if err != nil {
		e.refuse(name, "%q is not a whole number without a unit, such as %d", value, usual)
	}
	return int(n)
}

// pairs reads key=value,key=value with percent escapes. It quotes none of the
// text in an error, since headers hold secrets.
func (e *environment) pairs(names ...string) map[string]string {
	name, list := e.first(names...)
	pairs := make(map[string]string)
	for i, item := range strings.Split(list, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		key, value, found := strings.Cut(item, "=")
		key, keyErr := url.PathUnescape(strings.TrimSpace(key))
		value, valueErr := url.PathUnescape(strings.TrimSpace(value))
		if !found || key == "" || keyErr != nil || valueErr != nil {
			e.refuse(name, "item %d is not key=value; in a value, write a comma as %%2C and a %% as %%25", i+1)
		}
		pairs[key] = value
	}
	return pairs
}

func (e *environment) headers() http.Header {
	names, headers := exporterVariables("HEADERS"), make(http.Header)
	for key, value := range e.pairs(names...) {
		if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }) ||
			strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
			name, _ := e.first(names...)
			e.refuse(name, "a header's name or value has a character that HTTP forbids; want Name=value")
		}
		headers.Set(key, value)
	}
	return headers
}

func (e *environment) tls() *tls.Config {
	config := new(tls.Config)
	if name, path := e.first(exporterVariables("CERTIFICATE")...); path != "" {
		config.RootCAs = x509.NewCertPool()
		if text, err := os.ReadFile(path); err != nil {
			e.refuse(name, "%w", err)
		} else if !config.RootCAs.AppendCertsFromPEM(text) {
			e.refuse(name, "%s holds no certificate in PEM form", path)
		}
	}
	name, certificate := e.first(exporterVariables("CLIENT_CERTIFICATE")...)
	keyName, key := e.first(exporterVariables("CLIENT_KEY")...)
	if certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if certificate == "" || key == "" {
			err = errors.New("set both or neither")
		}
		if config.Certificates = append(config.Certificates, pair); err != nil {
			e.refuse(name+" and "+keyName, "%w", err)
		}
	}
	return config
}

func (e *environment) endpoint(given, protocol string) *url.URL {
	const httpPath, grpcPath = "/v1/traces", "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	names := exporterVariables("ENDPOINT")
	name, text := e.first(names...)
	if given != "" {
		name, text = "--endpoint", strings.TrimSpace(given)
	}
	if text == "" {
		return nil
	}
	if protocol == GRPC && !strings.Contains(text, "://") {
		scheme := "https://"
		if e.word("false", []string{"true", "false"}, exporterVariables("INSECURE")...) == "true" {
			scheme = "http://"
		}
		text = scheme + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		e.refuse(name, "want a URL that starts with http:// or https://, such as https://collector.example:4318")
		return nil
	}
	switch path := strings.TrimRight(u.Path, "/"); {
	case protocol == GRPC:
		u.Path = grpcPath
	case name != names[0]: // the variable for traces gives the whole URL
		u.Path = strings.TrimSuffix(path, httpPath) + httpPath
	}
	return u
}
