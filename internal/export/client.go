package export

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/contrail/contrail/internal/display"
)

// longestAnswer bounds what is read of a receiver's answer.
const longestAnswer = 1 << 20

// A client sends batches to one receiver.
type client struct {
	*Config
	http http.Client
}

func newClient(c *Config) *client {
	var protocols http.Protocols
	protocols.SetHTTP1(c.Protocol != GRPC)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(c.Protocol == GRPC)
	return &client{c, http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS, Protocols: &protocols, IdleConnTimeout: time.Minute},
		Timeout:   c.Timeout,
		// A redirect would take the spans and the headers to a place that nobody named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Receiver names the endpoint, without the parts of its URL that may hold a secret.
func (c *Config) Receiver() string {
	if c.Protocol == GRPC {
		return c.URL.Scheme + "://" + c.URL.Host
	}
	return c.URL.Scheme + "://" + c.URL.Host + c.URL.Path
}

// A fault says whose fault a failure is, and so what to do about it.
type fault uint8

const (
	passing  fault = iota // the receiver is down or busy: try again soon
	settings              // the address or the credentials: keep the batch until someone mends them
	content               // this batch will never be taken: set it aside
)

type failure struct {
	fault
	reason string
	// wait is how long the receiver asked to be left alone.
	wait time.Duration
}

// A receipt is a receiver's word that it has taken a batch, but for any spans that it rejected for good.
type receipt struct {
	rejected int
	reason   string
}

// send posts a batch, given in OTLP's JSON form.
func (c *client) send(ctx context.Context, batch []byte) (receipt, *failure) {
	req, err := c.prepare(ctx, batch)
	if err != nil {
		return receipt{}, &failure{fault: content, reason: err.Error()}
	}
	response, err := c.http.Do(req)
	if err != nil {
		return receipt{}, &failure{reason: errors.Unwrap(err).Error()} // the outer error quotes the whole URL
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	switch {
	case response.StatusCode/100 != 2:
		return receipt{}, httpFailure(response, body)
	case err != nil:
		return receipt{}, &failure{reason: err.Error()}
	case c.Protocol == GRPC:
		if f := grpcFailure(response); f != nil {
			return receipt{}, f
		}
		body = grpcMessage(body)
	}
	return readReceipt(response.Header.Get("Content-Type"), body)
}

// A gRPC message follows a byte that says whether it is compressed, and its length.
const grpcPrefix = 5

// grpcMessage returns as much of an answer's message as can be read.
func grpcMessage(body []byte) []byte {
	if len(body) < grpcPrefix {
		return nil
	}
	if body[0] == 0 {
		return body[grpcPrefix:]
	}
	r, err := gzip.NewReader(bytes.NewReader(body[grpcPrefix:]))
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(r, longestAnswer))
	return plain
}

func (c *client) prepare(ctx context.Context, batch []byte) (*http.Request, error) {
	var r request
	if err := json.Unmarshal(batch, &r); err != nil {
		return nil, fmt.Errorf("the file is damaged: %w", err)
	}
	header, body := c.Headers.Clone(), batch
	header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), "contrail"))
	if header.Set("Content-Type", "application/json"); c.Protocol != JSON {
		header.Set("Content-Type", "application/x-protobuf")
		body = r.encode()
	}
	prefix, encoding := make([]byte, 1, grpcPrefix), "Content-Encoding"
	if c.Protocol == GRPC {
		header.Set("Content-Type", "application/grpc")
		header.Set("TE", "trailers")
		encoding = "Grpc-Encoding"
	}
	if c.Gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(body); cmp.Or(err, w.Close()) != nil {
			return nil, errors.New("cannot compress it")
		}
		header.Set(encoding, "gzip")
		body, prefix[0] = packed.Bytes(), 1
	}
	if c.Protocol == GRPC {
		body = append(binary.BigEndian.AppendUint32(prefix, uint32(len(body))), body...)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL.String(), bytes.NewReader(body))
	if err == nil {
		req.Header, req.Host = header, cmp.Or(header.Get("Host"), req.Host)
	}
	return req, err
}

func httpFailure(response *http.Response, body []byte) *failure {
	f := &failure{fault: settings, reason: response.Status}
	switch code := response.StatusCode; {
	case code == http.StatusBadRequest && bytes.Contains(body, []byte("HTTPS")): // a TLS port, spoken to without TLS
	case code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge:
		f.fault = content
	case code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		f.fault = passing
	}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		f.wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		f.wait = time.Until(at)
	}
	// The body should be a google.rpc.Status, whose second field is a message.
	var said struct{ Message string }
	if kind := response.Header.Get("Content-Type"); strings.Contains(kind, "protobuf") {
		_, text, _ := message(body).field(2)
		said.Message = string(text)
	} else if json.Unmarshal(body, &said) != nil && strings.HasPrefix(kind, "text/plain") {
		said.Message = strings.TrimSpace(string(body))
	}
	if said.Message != "" {
		f.reason += ": " + display.Fit(said.Message, 200)
	}
	return f
}

func grpcFailure(response *http.Response) *failure {
	const ok, invalidArgument = "0", "3"
	// Cancelled, DeadlineExceeded, ResourceExhausted, Aborted, OutOfRange, Unavailable and DataLoss.
	retryable := []string{"1", "4", "8", "10", "11", "14", "15"}
	// An answer without a message has its trailers among its headers.
	get := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code := get("Grpc-Status")
	text, _ := url.PathUnescape(get("Grpc-Message"))
	f := &failure{fault: settings, reason: fmt.Sprintf("gRPC status %s: %s", code, display.Fit(text, 200))}
	switch {
	case code == ok:
		return nil
	case code == "":
		f.reason = "the answer is not gRPC"
	case code == invalidArgument || strings.Contains(text, "larger than max"):
		f.fault = content
	case slices.Contains(retryable, code):
		f.fault = passing
	}
	return f
}

// readReceipt reads an ExportTraceServiceResponse.
func readReceipt(contentType string, body []byte) (receipt, *failure) {
	switch {
	case strings.Contains(contentType, "html"):
		// Many a server answers any path with its home page, and has stored nothing.
		return receipt{}, &failure{fault: settings, reason: "the answer is a web page, not OTLP"}
	case strings.Contains(contentType, "json"):
		var r struct {
			PartialSuccess struct {
				RejectedSpans json.Number
				ErrorMessage  string
			}
		}
		_ = json.Unmarshal(body, &r) // the status said that it was taken
		rejected, _ := strconv.Atoi(r.PartialSuccess.RejectedSpans.String())
		return receipt{rejected, r.PartialSuccess.ErrorMessage}, nil
	}
	_, partial, _ := message(body).field(1)
	rejected, _, _ := partial.field(1)
	_, reason, _ := partial.field(2)
	return receipt{int(rejected), string(reason)}, nil
}
