package viewer

import (
	"net/http"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

func TestOnlyThePrintedAddressIsAnswered(t *testing.T) {
	log := tracetest.NewOwn(records.Info{Program: "confidential"}).Bytes(t)
	s := serve(t, log)
	if !strings.HasPrefix(s.URL(), "http://127.0.0.1:") || len(s.token) < 26 || s.token == serve(t, log).token {
		t.Errorf("the address %s is not local and fresh", s.URL())
	}
	const path = "/api/summary"
	for url, want := range map[string]int{
		s.URL():                                           http.StatusOK,
		s.URL() + "main.js":                               http.StatusOK,
		strings.TrimSuffix(s.URL(), "/"):                  http.StatusFound,
		"http://localhost:9/" + s.token + path:            http.StatusOK,
		"http://shop.example/" + s.token + path:           http.StatusForbidden,
		"http://localhost.shop.example/" + s.token + path: http.StatusForbidden,
		"http://127.0.0.1" + path:                         http.StatusForbidden,
		"http://127.0.0.1/" + s.token[1:] + path:          http.StatusForbidden,
		s.URL() + "../server.go":                          http.StatusNotFound,
		s.URL() + "api/call?lane=0&seq=0":                 http.StatusBadRequest,
		s.URL() + "api/timeline?width=0":                  http.StatusBadRequest,
		s.URL() + "api/flame?from=9&to=1":                 http.StatusBadRequest,
		s.URL() + "api/timeline":                          http.StatusOK,
		s.URL() + "api/flame":                             http.StatusOK,
		s.URL() + "api/histogram?func=7":                  http.StatusOK,
		s.URL() + "api/search?q=a":                        http.StatusOK,
	} {
		// The request goes straight to the handler: no name is looked up.
		w := request(s, http.MethodGet, url)
		if w.Code != want || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: status %d, want %d; headers %v", url, w.Code, want, w.Header())
		}
		if body := w.Body.String(); want == http.StatusForbidden && (strings.Contains(body, "confidential") || strings.Contains(body, s.token)) {
			t.Errorf("%s: the refusal tells too much: %s", url, body)
		}
	}
	if w := request(s, http.MethodPost, s.URL()); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST: status %d", w.Code)
	}
}
