package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A guard keeps out web pages, which can have a browser send requests to any
// address that the browser can reach, loopback included.
type guard struct {
	token *[sha256.Size]byte // hashed, so that comparing tells nothing of its length
	hosts []string
}

func newGuard(o Options) guard {
	g := guard{hosts: []string{"localhost"}}
	if o.Token != "" {
		g.token = new(sha256.Sum256([]byte(strings.TrimSpace(o.Token))))
	}
	for _, host := range o.Hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	return g
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// admit returns a refusal for a request that may not be served.
func (g guard) admit(w http.ResponseWriter, r *http.Request) error {
	// A page does not know the token, and a browser never adds a bearer token by itself.
	if g.token != nil {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		token = strings.TrimSpace(token)
		given := sha256.Sum256([]byte(token))
		if !strings.EqualFold(scheme, "Bearer") || token == "" || subtle.ConstantTimeCompare(given[:], g.token[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Bearer realm="contrail"`)
			return refuse(http.StatusUnauthorized, "send the token in the header Authorization: Bearer TOKEN")
		}
		return nil
	}
	if mayBeFromPage(r.Header) {
		return refuse(http.StatusForbidden, "a web page may have sent this request; use a client such as curl, or set a token")
	}
	// After DNS rebinding a page is of the same origin as this server, but under the page's name.
	host := hostName(r.Host)
	if _, err := netip.ParseAddr(host); err != nil && !slices.Contains(g.hosts, host) {
		return refuse(http.StatusForbidden, "the host name %.100q could be a web page's; use an IP address or localhost, set a token, or list the name in web.Options.Hosts", host)
	}
	return nil
}

// mayBeFromPage goes by headers that a page can neither remove nor forge. A browser
// sends Origin with every POST and with a script's GET to another origin. To HTTPS and
// loopback it sends Sec-Fetch-Site, which is "none" for what the user typed. Other GETs,
// such as an image's, show only by the User-Agent, which takes a preflight to change.
func mayBeFromPage(h http.Header) bool {
	if len(h.Values("Origin")) > 0 || h.Get("Sec-Purpose") != "" { // the latter marks a prefetch, which may pass for typed
		return true
	}
	if site := h.Get("Sec-Fetch-Site"); site != "" {
		return site != "none"
	}
	return strings.HasPrefix(h.Get("User-Agent"), "Mozilla/")
}
