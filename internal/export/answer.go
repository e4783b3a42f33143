package export

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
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
		_, text := message(body).field(2)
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
	_, partial := message(body).field(1)
	rejected, _ := partial.field(1)
	_, reason := partial.field(2)
	return receipt{int(rejected), string(reason)}, nil
}
