// Package web serves the recorder over HTTP: its status, snapshots, recordings of
// a few seconds, its filters and its metrics.
//
// Import it in place of package agent, and the listen setting starts a server:
//
//	import _ "github.com/contrail/contrail/agent/web"
//
//	CONTRAIL=listen=:6061 ./service
//
// Or mount a [Handler] on a server of your own. The import alone starts nothing and
// registers nothing. Package collector gives the metrics to a Prometheus registry.
// docs/web.md is the manual.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/contrail/contrail/agent/web/internal/metrics"
)

// Options configures a Handler.
type Options struct {
	// Token, if set, must come with each request as "Authorization: Bearer TOKEN".
	// Without one, any program that can reach the handler can use it.
	Token string
	// Hosts lists the names by which clients reach a handler that has no token.
	// IP addresses and localhost need no listing. Other names are refused, since a
	// web page can point its own name at this server and then read the answers.
	Hosts []string
	// Histograms holds patterns, in which * matches any text, of the functions and
	// regions that get a latency histogram in the metrics. The first 64 that match get
	// one, and the budget never mutes them, so leave out those called very often.
	Histograms []string
}

// Handler returns a handler for the endpoints. It goes by the last element of a
// request's path, so it works under any prefix, stripped or not:
//
//	mux.Handle("/debug/contrail/", web.Handler(web.Options{}))
//
// It refuses what a web page could have made a browser send.
func Handler(o Options) http.Handler {
	return &handler{guard: newGuard(o), histograms: metrics.NewHistograms(o.Histograms, nil)}
}

type handler struct {
	guard      guard
	histograms *metrics.Histograms
}

// An endpoint's serve either answers, or returns an error having written nothing.
type endpoint struct {
	name    string
	methods []string
	keys    []string // of the parameters that it takes
	help    string
	serve   func(*handler, http.ResponseWriter, *http.Request) error
}

var endpoints = []endpoint{
	{
		name: "status", methods: []string{http.MethodGet, http.MethodHead}, serve: (*handler).status,
		help: "the recorder's state, as JSON",
	},
	{
		name: "snapshot", methods: []string{http.MethodGet, http.MethodPost}, serve: (*handler).snapshot,
		help: "the recent history, as a trace",
	},
	{
		name: "record", methods: []string{http.MethodPost}, keys: []string{"seconds"}, serve: (*handler).record,
		help: "seconds=N: a trace of the next N seconds, even if tracing is off",
	},
	{
		name: "filters", methods: []string{http.MethodGet, http.MethodPost}, keys: []string{"include", "exclude"}, serve: (*handler).filters,
		help: "which functions are traced; POST include=PATTERN or exclude=PATTERN to change them",
	},
	{
		name: "metrics", methods: []string{http.MethodGet, http.MethodHead}, serve: (*handler).metrics,
		help: "for Prometheus",
	},
}

// index lists the endpoints for a person.
func index() string {
	text := "Contrail's endpoints:\n"
	for _, e := range endpoints {
		text += fmt.Sprintf("  %-4s %-8s  %s\n", e.methods[0], e.name, e.help)
	}
	return text
}

// A refusal is an error with its HTTP status.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	if err := h.route(w, r); err != nil {
		status := http.StatusInternalServerError
		if refused, ok := errors.AsType[refusal](err); ok {
			status = refused.status
		}
		header.Del("Content-Disposition")
		http.Error(w, "contrail: "+strings.TrimSuffix(err.Error(), "\n"), status)
	}
}

// maxBody bounds a request's parameters, as the settings' own length is bounded.
const maxBody = 64 << 10

func (h *handler) route(w http.ResponseWriter, r *http.Request) error {
	if err := h.guard.admit(w, r); err != nil {
		return err
	}
	name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
	if name == "" {
		fmt.Fprint(w, index())
		return nil
	}
	i := slices.IndexFunc(endpoints, func(e endpoint) bool { return e.name == name })
	if i < 0 {
		return refuse(http.StatusNotFound, "no endpoint %.100q. %s", name, index())
	}
	e := endpoints[i]
	if !slices.Contains(e.methods, r.Method) {
		w.Header().Set("Allow", strings.Join(e.methods, ", "))
		return refuse(http.StatusMethodNotAllowed, "%s takes %s", name, strings.Join(e.methods, " or "))
	}
	if err := e.readForm(w, r); err != nil {
		return err
	}
	return e.serve(h, w, r)
}

// readForm fills r.Form. A parameter that would be passed over is an error.
func (e endpoint) readForm(w http.ResponseWriter, r *http.Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	err := r.ParseForm()
	if _, long := errors.AsType[*http.MaxBytesError](err); long || len(r.URL.RawQuery) > maxBody {
		return refuse(http.StatusRequestEntityTooLarge, "the parameters take more than %d bytes", maxBody)
	}
	if err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	if unread, _ := io.CopyN(io.Discard, r.Body, 1); unread > 0 {
		return refuse(http.StatusUnsupportedMediaType, "send parameters in the URL, or as a form, as curl -d does")
	}
	for key := range r.Form {
		if !slices.Contains(e.keys, key) {
			return refuse(http.StatusBadRequest, "unknown parameter %.100q; %s takes %s", key, e.name, cmp.Or(strings.Join(e.keys, " and "), "none"))
		}
	}
	return nil
}
