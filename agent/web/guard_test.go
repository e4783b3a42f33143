package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// ask has h answer a request such as "GET http://localhost/status", with headers such as "Origin: null".
func ask(h http.Handler, line, body string, headers ...string) *httptest.ResponseRecorder {
	method, url, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, url, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	h.ServeHTTP(w, r)
	return w
}

func TestWhoIsAdmitted(t *testing.T) {
	const browser = "User-Agent: Mozilla/5.0"
	open, locked := Handler(Options{Hosts: []string{"Shop.internal:80"}}), Handler(Options{Token: "12345678"})
	for _, c := range []struct {
		name    string
		handler http.Handler
		host    string
		headers []string
		want    int
	}{
		{"curl", open, "localhost:6061", nil, 200},
		{"by address", open, "192.0.2.1", nil, 200},
		{"by IPv6 address", open, "[::1]:6061", nil, 200},
		{"listed name", open, "shop.INTERNAL.:8080", nil, 200},
		{"typed into a browser", open, "127.0.0.1", []string{browser, "Sec-Fetch-Site: none"}, 200},
		{"script of another origin", open, "localhost", []string{"Origin: https://page.example"}, 403},
		{"sandboxed form", open, "localhost", []string{"Origin: null"}, 403},
		{"prefetch", open, "localhost", []string{browser, "Sec-Fetch-Site: none", "Sec-Purpose: prefetch"}, 403},
		{"image", open, "localhost", []string{browser, "Sec-Fetch-Site: cross-site"}, 403},
		{"page of the same service", open, "localhost", []string{browser, "Sec-Fetch-Site: same-origin"}, 403},
		{"image over plain HTTP", open, "192.0.2.1", []string{browser}, 403},
		{"rebound name", open, "page.example:6061", nil, 403},
		{"name that starts like an address", open, "127.0.0.1.page.example", nil, 403},
		{"name that starts like localhost", open, "localhost.page.example", nil, 403},
		{"token", locked, "any.example", []string{browser, "Authorization: bearer 12345678"}, 200},
		{"no token", locked, "localhost", nil, 401},
		{"part of the token", locked, "localhost", []string{"Authorization: Bearer 1234567"}, 401},
		{"another scheme", locked, "localhost", []string{"Authorization: Basic 12345678"}, 401},
		{"blank token", Handler(Options{Token: " "}), "localhost", []string{"Authorization: Bearer"}, 401},
	} {
		lines := []string{"GET /status", "GET /metrics", "GET /"}
		if c.want != http.StatusOK {
			lines = append(lines, "GET /snapshot", "POST /record", "POST /filters", "OPTIONS /record")
		}
		for _, line := range lines {
			w := ask(c.handler, strings.Replace(line, "/", "http://"+c.host+"/", 1), "", c.headers...)
			if w.Code != c.want || w.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s: %s gives %d %v, want %d", c.name, line, w.Code, w.Header(), c.want)
			}
		}
	}
}

func TestBadRequests(t *testing.T) {
	h := Handler(Options{})
	for _, c := range []struct {
		line, body string
		status     int
		says       string
	}{
		{"GET /snapshots", "", 404, "POST record"},
		{"GET /record", "", 405, "takes POST"},
		{"HEAD /snapshot", "", 405, "takes GET or POST"},
		{"GET /filters?include=*", "", 405, "takes POST"},
		{"GET /snapshot", "", 409, "not recording"},
		{"GET /filters", "", 409, "not recording"},
		{"POST /filters", "include=*", 409, "not recording"},
		{"POST /filters", "", 400, "give include="},
		{"POST /filters", `{"include": []}`, 400, "takes include and exclude"},
		{"POST /filters", "include=%zz", 400, "%zz"},
		{"POST /filters", strings.Repeat("exclude=x&", 101), 400, "limit is 100"},
		{"POST /filters", "include=" + strings.Repeat("x", maxBody), 413, "65536"},
		{"POST /record?second=1", "", 400, `"second"`},
		{"POST /record?seconds=0", "", 400, "above 0"},
		{"POST /record?seconds=301", "", 400, "up to 300"},
		{"POST /record?seconds=NaN", "", 400, "NaN"},
		{"POST /record?seconds=5ms", "", 400, "5ms"},
		{"POST /record?seconds=1", "seconds=2", 400, "one number"},
	} {
		if w := ask(h, strings.Replace(c.line, "/", "http://localhost/", 1), c.body); w.Code != c.status || !strings.Contains(w.Body.String(), c.says) {
			t.Errorf("%s %.40s gives %d %.200s; want %d and %q", c.line, c.body, w.Code, w.Body, c.status, c.says)
		}
	}
	if w := ask(h, "POST http://localhost/record", `{"seconds": 1}`, "Content-Type: application/json"); w.Code != http.StatusUnsupportedMediaType {
		t.Errorf("JSON gives %d %s", w.Code, w.Body)
	}
}

func TestAnyPrefix(t *testing.T) {
	mux, h := http.NewServeMux(), Handler(Options{})
	mux.Handle("/debug/contrail/", h)
	mux.Handle("/status/", h)
	mux.Handle("/a/", http.StripPrefix("/a", h))
	mux.Handle("/b/", http.StripPrefix("/b/", h))
	for _, prefix := range []string{"/debug/contrail/", "/status/", "/a/", "/b/"} {
		for name, want := range map[string]string{"": "POST record", "status": `"include": [],`, "metrics": "\ncontrail_recording 0\n"} {
			if w := ask(mux, "GET http://localhost"+prefix+name, ""); w.Code != http.StatusOK || !strings.Contains(w.Body.String(), want) {
				t.Errorf("%s gives %d %s", prefix+name, w.Code, w.Body)
			}
		}
	}
}

func TestBindAddress(t *testing.T) {
	for setting, want := range map[string][2]string{ // without a token, and with one
		":6061":          {"127.0.0.1:6061", ":6061"},
		"0.0.0.0:6061":   {"127.0.0.1:6061", "0.0.0.0:6061"},
		"[::]:6061":      {"127.0.0.1:6061", "[::]:6061"},
		"[::1]:6061":     {"[::1]:6061", "[::1]:6061"},
		"127.0.0.2:6061": {"127.0.0.2:6061", "127.0.0.2:6061"},
		"192.0.2.1:6061": {"needs token=SECRET", "192.0.2.1:6061"},
	} {
		for i, want := range want {
			address, err := bindAddress(setting, i == 1)
			if err == nil && address.String() != want || err != nil && !strings.HasSuffix(err.Error(), want) {
				t.Errorf("%s, token %d: %v, %v; want %s", setting, i, address, err, want)
			}
		}
	}
}
