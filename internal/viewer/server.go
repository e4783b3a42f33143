package viewer

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

//go:embed static
var static embed.FS

// contentTypes is fixed, since the system's own table may be wrong about JavaScript.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// guards keep the page from loading or sending anything elsewhere, from turning
// text into markup, and from being framed or read by another page.
var guards = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"Cache-Control":                "no-store",
}

// A Server shows one trace to whoever knows its URL.
type Server struct {
	*index
	holes    []records.Span
	summary  summary
	accounts accounts
	last     lastQuery

	listener net.Listener
	token    string
	busy     sync.RWMutex // read-locked while a request uses the trace
}

// Listen opens a port on the loopback interface, or a free one if port is 0, and
// indexes t. The caller then calls Serve, and keeps t open until it returns.
func Listen(t *trace.Trace, port uint16) (*Server, error) {
	listener, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	s := &Server{index: newIndex(t), holes: slices.Concat(t.Lacks.Gaps, t.Lacks.Unread), listener: listener, token: rand.Text()}
	s.summary = s.summarize()
	return s, nil
}

// URL returns the page's address, with the secret that lets a browser in.
func (s *Server) URL() string { return fmt.Sprintf("http://%s/%s/", s.listener.Addr(), s.token) }

// Serve answers requests until ctx ends. When it returns, none is reading the trace.
func (s *Server) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	err := server.Serve(s.listener)
	cancel()
	s.busy.Lock() // for good: it waits for the handlers that are running, and keeps out any others
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range guards {
		w.Header().Set(name, value)
	}
	token, rest, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	// A page that has pointed its own name at this machine still sends that name.
	// Any port will do, since a tunnel may change it.
	switch host := strings.ToLower((&url.URL{Host: r.Host}).Hostname()); {
	case host != "127.0.0.1" && host != "localhost" && host != "::1":
		http.Error(w, "The viewer answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1:
		http.Error(w, "Open the whole address that contrail view printed. It is new at each start.", http.StatusForbidden)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "The viewer only reads.", http.StatusMethodNotAllowed)
	case !slash:
		http.Redirect(w, r, "/"+s.token+"/", http.StatusFound)
	case strings.HasPrefix(rest, "api/"):
		s.serveAPI(w, r, path.Base(rest))
	default:
		serveFile(w, r, cmp.Or(rest, "index.html"))
	}
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	data, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, _ = w.Write(data) // it fails only if the browser has gone
}

var endpoints = map[string]func(*Server, context.Context, *params) (any, error){
	"summary":   func(s *Server, _ context.Context, _ *params) (any, error) { return &s.summary, nil },
	"timeline":  (*Server).timeline,
	"call":      (*Server).call,
	"functions": (*Server).functions,
	"histogram": (*Server).histogram,
	"flame":     (*Server).flame,
	"search":    (*Server).search,
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request, name string) {
	endpoint := endpoints[name]
	if endpoint == nil || !s.busy.TryRLock() {
		http.NotFound(w, r)
		return
	}
	defer s.busy.RUnlock()
	p := &params{Values: r.URL.Query()}
	answer, err := endpoint(s, r.Context(), p)
	if err = cmp.Or(p.err, err); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // as above
}
