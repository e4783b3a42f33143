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
	"time"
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
